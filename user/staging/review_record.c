#include "staging/review_record.h"

#include <openssl/sha.h>

#include "base/encoding.h"

#define RECORD_NAME ".reviewed"

int review_record_read(const StagingStore *store, ReviewRecord *ret)
{
    AUTO(tree_file_clear) TreeFile file = {};
    TRY(tree_file_read(store->fd, RECORD_NAME, TREE_SIZE_LIMIT, &file));
    *ret = (ReviewRecord){.exists = file.mode != 0};
    for (Bytes rest = buffer_bytes(&file.content); rest.len > 0;)
        strings_append_owned(&ret->lines, bytes_copy(bytes_split_next(&rest, '\n')));
    return 0;
}

int review_record_write(const StagingStore *store, const ReviewRecord *record)
{
    AUTO(tree_file_clear) TreeFile file = {.mode = record->exists ? S_IFREG | 0600 : 0};
    VEC_EACH(line, &record->lines)
        buffer_format(&file.content, "%s\n", *line);
    return tree_file_replace(store->fd, RECORD_NAME, &file, (ReplaceOptions){.scratch_directory = store->fd});
}

void review_record_clear(ReviewRecord *record)
{
    strings_clear(&record->lines);
    record->exists = false;
}

static void add_digest(Buffer *line, Bytes data)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    check_alloc(SHA256((const unsigned char *)data.data, data.len, digest));
    hex_encode((Bytes){(const char *)digest, sizeof(digest)}, line);
    buffer_add_byte(line, ' ');
}

static char *format_record_line(const char *path, const TreeFile *base, const TreeFile *copy)
{
    Buffer line = {};
    add_digest(&line, bytes_from_string(path));
    add_digest(&line, buffer_bytes(&base->content));
    add_digest(&line, buffer_bytes(&copy->content));
    buffer_format(&line, "%o %o", base->mode, copy->mode);
    return buffer_take(&line);
}

void review_record_add(ReviewRecord *record, const char *path, const TreeFile *base, const TreeFile *copy)
{
    strings_append_owned(&record->lines, format_record_line(path, base, copy));
}

bool review_record_contains(const ReviewRecord *record, const char *path, const TreeFile *base,
                            const TreeFile *copy)
{
    AUTO(free) char *line = format_record_line(path, base, copy);
    return strings_contain(&record->lines, line);
}

void review_record_remove(ReviewRecord *record, const char *path)
{
    AUTO(buffer_clear) Buffer prefix = {};
    add_digest(&prefix, bytes_from_string(path));
    for (size_t i = record->lines.len; i > 0; i--) {
        char **line = &record->lines.items[i - 1];
        if (skip_prefix(*line, prefix.data))
            free(EXCHANGE(*line, record->lines.items[--record->lines.len]));
    }
}
