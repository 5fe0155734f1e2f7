#include "secrets/scrubber.h"

#include "secrets/store_internal.h"

static const Pattern *find_pattern(const Scrubber *scrubber, Bytes text, size_t *ret_offset)
{
    return pattern_set_find(&scrubber->store->scrub_patterns, text, scrubber->keeps_key_ids, ret_offset);
}

/* Writes `output` for `consumed` bytes of input, without the part that has been written already. */
static void write_output(Scrubber *scrubber, Bytes output, size_t consumed, BytesSink sink)
{
    size_t output_count = size_min(scrubber->output_count, consumed);
    scrubber->output_count -= output_count;
    sink_write(sink, bytes_skip(output, size_min(output_count, output.len)));
}

static void write_replacement(Scrubber *scrubber, const Pattern *pattern, BytesSink sink)
{
    AUTO(buffer_clear) Buffer text = {};
    buffer_add(&text, pattern->replacement);
    while (scrubber->keeps_length && text.len < pattern->text.len)
        buffer_add_byte(&text, '0');
    if (scrubber->keeps_length)
        buffer_truncate(&text, pattern->text.len);
    scrubber->found = pattern->secret;
    write_output(scrubber, buffer_bytes(&text), pattern->text.len, sink);
}

static void write_held(Scrubber *scrubber, size_t length, BytesSink sink)
{
    if (length <= scrubber->output_count)
        return;
    size_t from = EXCHANGE(scrubber->output_count, length);
    sink_write(sink, bytes_skip(bytes_truncate(buffer_bytes(&scrubber->held), length), from));
}

void scrubber_feed(Scrubber *scrubber, Bytes bytes, bool last, BytesSink sink)
{
    const PatternSet *scrub_patterns = &scrubber->store->scrub_patterns;
    AUTO(buffer_clear) Buffer joined = EXCHANGE(scrubber->held, (Buffer){.sensitive = true});
    if (joined.len > 0) {
        buffer_add(&joined, bytes);
        bytes = buffer_bytes(&joined);
    }

    PartialMatch end = last ? (PartialMatch){} : pattern_set_find_partial(scrub_patterns, bytes);
    size_t offset;
    for (const Pattern *pattern; (pattern = find_pattern(scrubber, bytes, &offset));) {
        /* A longer one may start at or before it. */
        if (offset >= bytes.len - end.length) {
            end.settled = size_min(end.settled, offset - (bytes.len - end.length));
            break;
        }
        write_output(scrubber, bytes_truncate(bytes, offset), offset, sink);
        write_replacement(scrubber, pattern, sink);
        bytes = bytes_skip(bytes, offset + pattern->text.len);
        if (end.length > bytes.len)
            end = pattern_set_find_partial(scrub_patterns, bytes);
    }
    write_output(scrubber, bytes_truncate(bytes, bytes.len - end.length), bytes.len - end.length, sink);
    if (end.length > 0)
        buffer_add(&scrubber->held, bytes_skip(bytes, bytes.len - end.length));
    write_held(scrubber, end.settled, sink);
}

void scrubber_flush_prefix(Scrubber *scrubber, BytesSink sink)
{
    if (scrubber->held.len <= scrubber->store->scrub_patterns.fewest_compared)
        write_held(scrubber, scrubber->held.len, sink);
}

void scrubber_clear(Scrubber *scrubber)
{
    buffer_clear(&scrubber->held);
    scrubber->output_count = 0;
}

bool scrubber_matches(const Scrubber *scrubber, Bytes text)
{
    return find_pattern(scrubber, text, &(size_t){}) != NULL;
}

size_t store_get_longest_scrub_pattern(const SecretStore *store)
{
    return store->scrub_patterns.longest;
}

const Secret *store_scrub(const SecretStore *store, Bytes text, Buffer *out)
{
    Scrubber scrubber = {.store = store};
    if (!scrubber_matches(&scrubber, text))
        return NULL;
    scrubber_feed(&scrubber, text, true, buffer_sink(out));
    return scrubber.found;
}
