/* Every key of a settings file, for the checks and for the JSON Schema. */
#pragma once

typedef enum {
    TYPE_UNUSED, /* for other platforms, or for Claude Code alone */
    TYPE_BOOL,
    TYPE_PORT,
    TYPE_STRING,
    TYPE_STRINGS,
    TYPE_OBJECT,
    TYPE_OBJECTS,
} KeyType;

enum {
    PROTECTS = 1, /* it restricts the session, so a misspelling of it is an error */
    REQUIRED = 2,
    STRICT = 4,       /* an unknown key inside is an error */
    SHARED = 8,       /* most keys inside are Claude Code's, so an unknown one gets no warning */
    KEY_IGNORED = 16, /* credguard always acts as if it were true */
};

typedef struct Key {
    const char *name;
    KeyType type;
    unsigned flags;
    const struct Key *keys; /* an object's members; the last has no name */
    const char *choices;    /* for a string: the values it can have, each in quotes */
    const char *help;
} Key;

extern const Key TOP_KEY;
