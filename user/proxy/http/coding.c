#include "proxy/http/coding.h"

Coding coding_named(Bytes name)
{
    /* Object stores return whatever was given at upload. */
    static const char *const PLAIN[] = {"", "identity", "aws-chunked", "binary", "none", "utf-8", "utf8"};
    ARRAY_EACH(plain, PLAIN)
        if (bytes_equal_nocase(name, *plain))
            return CODING_NONE;
    if (bytes_equal_nocase(name, "gzip") || bytes_equal_nocase(name, "x-gzip"))
        return CODING_GZIP;
    if (bytes_equal_nocase(name, "br"))
        return CODING_BROTLI;
    if (bytes_equal_nocase(name, "zstd"))
        return CODING_ZSTD;
    return bytes_equal_nocase(name, "deflate") ? CODING_DEFLATE : CODING_UNREADABLE;
}

Coding coding_of_field(const HttpHeaders *head, const char *name)
{
    Coding coding = CODING_NONE;
    VEC_EACH(field, &head->fields) {
        if (!bytes_equal_nocase(head_text(head, field->name), name))
            continue;
        for (Bytes rest = head_text(head, field->value); rest.len > 0;) {
            Coding item = coding_named(bytes_trim(bytes_split_next(&rest, ',')));
            if (item != CODING_NONE)
                coding = coding == CODING_NONE ? item : CODING_UNREADABLE;
        }
    }
    return coding;
}

static void discard_bytes(void *, Bytes)
{
}

const BytesSink DISCARDING_SINK = {.take = discard_bytes};
