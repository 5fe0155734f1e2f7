/* Messages on standard error, by level. Each is one printable line that starts with "credguard: ".
 *
 * No message may hold a secret. So never log a header, a body, a URL's path or a variable's value. */
#pragma once

#include "base/text.h"

#define LOG_VARIABLE "CREDGUARD_LOG"

typedef enum : uint8_t {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING, /* the default */
    LOG_LEVEL_DEBUG,   /* adds the time, and the name and ID of the process */
} LogLevel;

extern LogLevel log_level;

/* Sets log_level from $CREDGUARD_LOG, and warns about a value that names no level. */
void log_read_level(void);
/* Writes the message whatever log_level is, and keeps errno. Use the macros. */
void log_write(LogLevel level, const char *format, ...) PRINTF(2);

/* The arguments are evaluated only if the level is on. */
#define log_at(level, ...) (log_level >= (level) ? log_write(level, __VA_ARGS__) : (void)0)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
