#include "proxy/http/range.h"

#include <ctype.h>
#include <inttypes.h>

/* Larger offsets saturate, so adding a margin cannot wrap. */
static constexpr uint64_t MAX_OFFSET = INT64_MAX;

/* In order of precedence. Azure Storage defines the first; the last two are legacy aliases. */
static const char *const RANGE_FIELDS[] = {"x-ms-range", "Range", "Request-Range", "X-Range"};

typedef struct {
    uint64_t first, last, complete_length;
} ContentRange;

static uint64_t min_offset(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool parse_offset(Bytes text, uint64_t *ret)
{
    text = bytes_trim(text);
    *ret = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!isdigit((unsigned char)text.data[i]))
            return false;
        if (*ret > MAX_OFFSET / 10)
            *ret = MAX_OFFSET;
        else
            *ret = min_offset(*ret * 10 + (uint64_t)(text.data[i] - '0'), MAX_OFFSET);
    }
    return text.len > 0;
}

/* Parses "bytes=FIRST-LAST", "bytes=FIRST-" or "bytes=-LENGTH". */
static bool parse_range(Bytes text, ByteRange *range)
{
    if (!bytes_equal_nocase(bytes_trim(bytes_split_next(&text, '=')), "bytes") ||
        !bytes_contain(text, bytes_from_string("-")))
        return false;
    Bytes first = bytes_trim(bytes_split_next(&text, '-'));
    range->is_suffix = first.len == 0;
    range->last = MAX_OFFSET;
    if (range->is_suffix)
        return parse_offset(text, &range->suffix_length);
    if (text.len > 0 && !parse_offset(text, &range->last))
        return false;
    return parse_offset(first, &range->first) && range->first <= range->last;
}

/* Parses "bytes FIRST-LAST/LENGTH", where LENGTH can be an asterisk. Some servers write "bytes=". */
static bool parse_content_range(Bytes text, ContentRange *ret)
{
    if (!bytes_has_prefix_nocase(text, "bytes ") && !bytes_has_prefix_nocase(text, "bytes="))
        return false;
    text = bytes_skip(text, strlen("bytes "));
    if (!parse_offset(bytes_split_next(&text, '-'), &ret->first) ||
        !parse_offset(bytes_split_next(&text, '/'), &ret->last))
        return false;
    ret->complete_length = RANGE_UNKNOWN_LENGTH;
    if (!bytes_equal_nocase(text, "*") && !parse_offset(text, &ret->complete_length))
        return false;
    return ret->first <= ret->last && ret->last < ret->complete_length;
}

/* Replaces each range field that is present by `value`, or removes it if `value` is NULL. */
static void replace_range_fields(HttpHeaders *request, const char *value)
{
    ARRAY_EACH(name, RANGE_FIELDS) {
        if (value && head_find(request, *name))
            head_set(request, *name, value);
        else
            head_remove(request, *name);
    }
}

static char *format_widened_range(const ByteRange *range, size_t margin)
{
    if (range->is_suffix)
        return xasprintf("bytes=-%" PRIu64, min_offset(range->suffix_length + margin, MAX_OFFSET));
    uint64_t first = range->first - min_offset(range->first, margin);
    if (range->last + margin >= MAX_OFFSET)
        return xasprintf("bytes=%" PRIu64 "-", first);
    return xasprintf("bytes=%" PRIu64 "-%" PRIu64, first, range->last + margin);
}

/* Whether an Authorization value or a presigned URL lists a range field among its signed headers. */
static bool lists_signed_range(Bytes text)
{
    AUTO(free) char *copy = bytes_copy(text);
    char *names = strcasestr(copy, "SignedHeaders=");
    if (!names)
        return false;
    names[strcspn(names, ",&")] = '\0';
    return strstr(names, "range") != NULL;
}

void range_widen_request(ByteRange *range, HttpHeaders *request, size_t margin)
{
    bool is_get = head_method_is(request, "GET");
    *range = (ByteRange){.is_upload = !is_get && head_find(request, "Content-Range")};
    /* Units other than bytes are for pagination, as in "items=0-24". */
    Bytes value = bytes_from_string("");
    ARRAY_EACH(name, RANGE_FIELDS) {
        if (head_find(request, *name))
            range->is_upload = false;
        if (value.len == 0 && bytes_has_prefix_nocase(head_value(request, *name), "bytes"))
            value = head_value(request, *name);
    }
    /* Dropbox downloads with POST. With other methods, a range field can say where to write. */
    if (value.len == 0 || !(is_get || head_method_is(request, "POST")))
        return;

    AUTO(free) char *widened = NULL;
    range->is_widened = !request->websocket && parse_range(value, range);
    if (range->is_widened)
        widened = format_widened_range(range, margin);
    range->is_signed = !(widened && bytes_equal_nocase(value, widened)) &&
                       (lists_signed_range(head_value(request, "Authorization")) ||
                        lists_signed_range(head_text(request, request->target)));
    replace_range_fields(request, widened);
    /* Azure Storage rejects these for a range over 4 MiB, and the checksum would be removed anyway. */
    head_remove(request, "x-ms-range-get-content-md5");
    head_remove(request, "x-ms-range-get-content-crc64");
}

void range_request_all(HttpHeaders *request)
{
    replace_range_fields(request, "bytes=0-");
}

void range_remove_checksums(HttpHeaders *head)
{
    static const char *const PREFIXES[] = {"Content-MD5", "Content-Digest", "Digest", "x-amz-checksum-",
                                           "x-ms-content-crc64"};
    size_t kept_count = 0;
    VEC_EACH(field, &head->fields) {
        bool is_checksum = false;
        ARRAY_EACH(prefix, PREFIXES)
            is_checksum |= bytes_has_prefix_nocase(head_text(head, field->name), *prefix);
        if (!is_checksum)
            head->fields.items[kept_count++] = *field;
    }
    head->fields.len = kept_count;
}

static bool is_byte_range_response(const ByteRange *range, const HttpHeaders *response)
{
    Bytes content_range = head_value(response, "Content-Range");
    if (range->is_upload)
        return false;
    /* Some servers send a range with status 200. */
    if (response->status == 200)
        return parse_content_range(content_range, &(ContentRange){});
    return response->status == 206 &&
           (range->is_widened || bytes_has_prefix_nocase(content_range, "bytes") ||
            bytes_contain(head_value(response, "Content-Type"), bytes_from_string("byteranges")));
}

static void make_unsatisfiable(HttpHeaders *response, uint64_t complete_length)
{
    AUTO(free) char *content_range = xasprintf("bytes */%" PRIu64, complete_length);
    response->status = 416;
    response->reason = head_store(response, bytes_from_string("Range Not Satisfiable"));
    range_remove_checksums(response);
    head_remove(response, "Content-Encoding");
    head_set(response, "Content-Range", content_range);
    head_set_length(response, 0);
    response->body = BODY_NONE;
}

static void set_content_range(HttpHeaders *response, ContentRange range)
{
    AUTO(buffer_clear) Buffer text = {};
    buffer_format(&text, "bytes %" PRIu64 "-%" PRIu64 "/", range.first, range.last);
    if (range.complete_length == RANGE_UNKNOWN_LENGTH)
        buffer_add_byte(&text, '*');
    else
        buffer_format(&text, "%" PRIu64, range.complete_length);
    head_set(response, "Content-Range", text.data);
    head_set_length(response, range.last - range.first + 1);
}

/* Chooses the bytes of `received` that the client asked for and that have their margin. */
static const char *select_output(ByteRange *range, HttpHeaders *response, ContentRange received,
                                 size_t margin)
{
    uint64_t complete_length = received.complete_length;
    ContentRange output = {.first = range->first, .last = range->last, .complete_length = complete_length};
    if (range->is_suffix && complete_length == RANGE_UNKNOWN_LENGTH)
        return "its Content-Range gives no complete length for a suffix range";
    if (range->is_suffix)
        output.first = complete_length - min_offset(range->suffix_length, complete_length);
    if (output.first >= complete_length) {
        make_unsatisfiable(response, complete_length);
        return NULL;
    }

    /* No margin is needed at either end of the representation. */
    uint64_t end_margin = received.last + 1 == complete_length ? 0 : margin;
    if ((received.first > 0 && received.first + margin > output.first) ||
        output.first + end_margin > received.last)
        return "its Content-Range is too narrow to be checked for secrets";
    output.last = min_offset(output.last, received.last - end_margin);
    range->skip_count = output.first - received.first;
    range->output_count = output.last - output.first + 1;
    range->is_fragment = range->output_count != complete_length;
    if (range->is_fragment)
        range_remove_checksums(response);
    set_content_range(response, output);
    return NULL;
}

const char *range_narrow_response(ByteRange *range, HttpHeaders *response, size_t margin)
{
    /* The gate can deliver a second response for one request. */
    range->is_trimmed = range->is_fragment = false;
    range->skip_count = range->output_count = 0;
    if (range->is_signed && response->status == 403)
        return "it answered 403 to a request whose signature covers Range, which credguard has to widen; "
               "mask the signing key, or remove this host from injectHosts";
    if (!is_byte_range_response(range, response))
        return NULL;
    if (!range->is_widened && response->body == BODY_NONE) {
        range_remove_checksums(response); /* the checksum of one byte reveals that byte */
        return NULL;
    }

    ContentRange received;
    if (!parse_content_range(head_value(response, "Content-Range"), &received))
        return "its partial response has no valid Content-Range, and cannot be checked for secrets";
    uint64_t length = received.last - received.first + 1;
    if (response->body != BODY_STREAMED && response->length != length)
        return "its Content-Length disagrees with its Content-Range";
    range->is_trimmed = true;
    range->complete_length = received.complete_length;
    range->unreceived_count = length;
    if (range->is_widened)
        return select_output(range, response, received, margin);

    range->output_count = length;
    range->is_fragment = length != received.complete_length;
    /* S3 answers ?partNumber= with boundaries that were fixed at upload, so the client cannot move them. */
    if (range->is_fragment && !head_find(response, "x-amz-mp-parts-count"))
        return "it sent a byte range that no Range header asked for, which cannot be checked for secrets";
    return NULL;
}

bool range_count_input(ByteRange *range, size_t length, bool is_last)
{
    if (length > range->unreceived_count)
        return false;
    range->unreceived_count -= length;
    return !is_last || range->unreceived_count == 0;
}

Bytes range_trim_body(ByteRange *range, Bytes bytes)
{
    size_t skipped_count = min_offset(range->skip_count, bytes.len);
    range->skip_count -= skipped_count;
    bytes = bytes_skip(bytes, skipped_count);
    bytes.len = min_offset(range->output_count, bytes.len);
    range->output_count -= bytes.len;
    return bytes;
}
