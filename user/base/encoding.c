#include "base/encoding.h"

#include <ctype.h>
#include <openssl/evp.h>

bool encoding_can_hold(Encoding encoding, Bytes value)
{
    for (size_t i = 0; encoding == ENCODING_HEADER && i < value.len; i++)
        if (iscntrl((unsigned char)value.data[i]) && value.data[i] != '\t')
            return false;
    return true;
}

/* Not printf: its temporary copies cannot be wiped. */
static void add_hex(Buffer *out, const char *prefix, unsigned char byte)
{
    buffer_add_text(out, prefix);
    buffer_add_byte(out, "0123456789ABCDEF"[byte >> 4]);
    buffer_add_byte(out, "0123456789ABCDEF"[byte & 15]);
}

void encode(Encoding encoding, Bytes value, Buffer *out)
{
    if (encoding == ENCODING_RAW || encoding == ENCODING_HEADER) {
        buffer_add(out, value);
        return;
    }
    for (size_t i = 0; i < value.len; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (encoding == ENCODING_PERCENT && !isalnum(byte) && !(byte && strchr("-._~", byte))) {
            add_hex(out, "%", byte);
        } else if (encoding == ENCODING_JSON && byte < 0x20 && byte != '\n') {
            add_hex(out, "\\u00", byte);
        } else {
            if (byte == '"' || byte == '\\' || byte == '\n')
                buffer_add_byte(out, '\\');
            buffer_add_byte(out, (char)(byte == '\n' ? 'n' : byte));
        }
    }
}

void base64_encode(Bytes value, Buffer *out)
{
    unsigned char *output = (unsigned char *)buffer_reserve(out, value.len / 3 * 4 + 4);
    buffer_commit(out, (size_t)EVP_EncodeBlock(output, (const unsigned char *)value.data, (int)value.len));
}

bool base64_decode(Bytes text, Buffer *out)
{
    unsigned char *output = (unsigned char *)buffer_reserve(out, text.len);
    int length = EVP_DecodeBlock(output, (const unsigned char *)text.data, (int)text.len);
    for (size_t end = text.len; length > 0 && end > 0 && text.data[end - 1] == '='; end--)
        length--;
    buffer_commit(out, length > 0 ? (size_t)length : 0);
    return length > 0;
}

/* From the offset `start` on, replaces each character of `from` with the one at the same index of `to`. */
static void replace_characters(Buffer *text, size_t start, const char *from, const char *to)
{
    for (char *at = text->data + start; at < text->data + text->len; at++)
        if (*at && strchr(from, *at))
            *at = to[strchr(from, *at) - from];
}

void base64url_encode(Bytes value, Buffer *out)
{
    size_t start = out->len;
    base64_encode(value, out);
    buffer_truncate(out, start + (value.len * 4 + 2) / 3);
    replace_characters(out, start, "+/", "-_");
}

bool base64url_decode(Bytes text, Buffer *out)
{
    AUTO(buffer_clear) Buffer padded = {.sensitive = true};
    buffer_add(&padded, text);
    buffer_add(&padded, (Bytes){"===", (4 - text.len % 4) % 4});
    replace_characters(&padded, 0, "-_", "+/");
    return base64_decode(buffer_bytes(&padded), out);
}

void hex_encode(Bytes value, Buffer *out)
{
    for (size_t i = 0; i < value.len; i++) {
        buffer_add_byte(out, "0123456789abcdef"[(uint8_t)value.data[i] >> 4]);
        buffer_add_byte(out, "0123456789abcdef"[value.data[i] & 15]);
    }
}

void percent_decode(Bytes text, Buffer *out)
{
    for (size_t i = 0; i < text.len; i++) {
        int high =
            text.data[i] == '%' && i + 2 < text.len ? OPENSSL_hexchar2int((uint8_t)text.data[i + 1]) : -1;
        int low = high >= 0 ? OPENSSL_hexchar2int((uint8_t)text.data[i + 2]) : -1;
        buffer_add_byte(out, (char)(low >= 0 ? high << 4 | low : text.data[i]));
        i += low >= 0 ? 2 : 0;
    }
}
