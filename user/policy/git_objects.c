#include "policy/git_objects.h"

#include <linux/openat2.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/path.h"
#include "os/file.h"

static constexpr size_t MAX_OBJECT_SIZE = MIB;
static constexpr size_t MAX_ID_SIZE = 32;
static constexpr unsigned MAX_DELTA_DEPTH = 64;
static constexpr uint64_t FANOUT_OFFSET = 8;
static constexpr uint64_t IDS_OFFSET = FANOUT_OFFSET + 256 * 4UL;
static constexpr uint64_t LARGE_OFFSET_FLAG = 1U << 31;

enum {
    TYPE_BLOB = 3,
    TYPE_OFFSET_DELTA = 6,
    TYPE_ID_DELTA = 7,
};

typedef struct {
    int index, data; /* of NAME.idx and NAME.pack */
    size_t id_size;
} Pack;

static int open_regular_file(int directory, const char *name)
{
    struct stat status;
    AUTO(close) int fd = open_restricted(directory, name, O_NOFOLLOW, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
    TRY(fd);
    TRY(negative_errno(fstat(fd, &status)));
    AUTO(free) char *path = fd_path(fd);
    return S_ISREG(status.st_mode) ? negative_errno(open(path, O_RDONLY | O_CLOEXEC)) : -ENODEV;
}

/* Returns fewer than `size` bytes at the end of the file, and none after an error. */
static Bytes read_at(int fd, uint64_t offset, char *into, size_t size)
{
    int length = negative_errno(pread(fd, into, size, (off_t)offset));
    return (Bytes){into, length < 0 ? 0 : (size_t)length};
}

static uint64_t read_number(int fd, uint64_t offset, size_t size)
{
    char data[sizeof(uint64_t)];
    return bytes_read_be(read_at(fd, offset, data, size));
}

static int inflate_at(int fd, uint64_t offset, Buffer *out)
{
    z_stream stream = {};
    if (inflateInit(&stream) != Z_OK)
        return -ENOMEM;
    int status = Z_OK;
    while (status == Z_OK && stream.total_out <= MAX_OBJECT_SIZE && stream.total_in <= 2 * MAX_OBJECT_SIZE) {
        char input[4 * KIB];
        stream.avail_in = (uInt)read_at(fd, offset + stream.total_in, input, sizeof(input)).len;
        stream.next_in = (const Bytef *)input;
        stream.avail_out = sizeof(input);
        stream.next_out = (Bytef *)buffer_reserve(out, sizeof(input));
        status = inflate(&stream, Z_NO_FLUSH);
        buffer_commit(out, sizeof(input) - stream.avail_out);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END ? 0 : -EBADMSG;
}

/* Returns 0 at the end of *rest. */
static uint8_t take_byte(Bytes *rest)
{
    return rest->len > 0 ? (uint8_t)*EXCHANGE(*rest, bytes_skip(*rest, 1)).data : 0;
}

/* Skips a number whose bytes have the high bit set, except the last. */
static void skip_varint(Bytes *rest)
{
    while (take_byte(rest) & 0x80)
        continue;
}

/* Reads a little-endian number that has only the bytes for which `mask` has a bit. */
static size_t take_sparse_number(Bytes *rest, unsigned mask)
{
    size_t number = 0;
    for (unsigned shift = 0; mask; mask >>= 1, shift += 8)
        if (mask & 1)
            number |= (size_t)take_byte(rest) << shift;
    return number;
}

static int apply_delta(Bytes base, Bytes delta, Buffer *out)
{
    skip_varint(&delta); /* the sizes of the base and the result */
    skip_varint(&delta);
    while (delta.len > 0 && out->len <= MAX_OBJECT_SIZE) {
        uint8_t command = take_byte(&delta);
        bool is_copy = command & 0x80;
        size_t offset = is_copy ? take_sparse_number(&delta, command & 0xf) : 0;
        size_t size = is_copy ? take_sparse_number(&delta, command >> 4 & 7) : command;
        size = size > 0 ? size : 0x10000;
        Bytes source = is_copy ? base : delta;
        if (offset + size > source.len)
            return -EBADMSG;
        buffer_add(out, (Bytes){source.data + offset, size});
        delta = bytes_skip(delta, is_copy ? 0 : size);
    }
    return delta.len == 0 ? 0 : -EFBIG;
}

/* Returns the object's offset in the pack, or 0. The index has version 2. */
static uint64_t find_offset(const Pack *pack, const char *object_id)
{
    uint64_t count = read_number(pack->index, IDS_OFFSET - 4, 4);
    uint64_t offsets_start = IDS_OFFSET + count * (pack->id_size + 4);
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        char found[MAX_ID_SIZE] = {};
        read_at(pack->index, IDS_OFFSET + middle * pack->id_size, found, pack->id_size);
        int order = memcmp(found, object_id, pack->id_size);
        if (order < 0) {
            low = middle + 1;
        } else if (order > 0) {
            high = middle;
        } else {
            uint64_t offset = read_number(pack->index, offsets_start + middle * 4, 4);
            if (offset & LARGE_OFFSET_FLAG)
                return read_number(pack->index, offsets_start + count * 4 + (offset - LARGE_OFFSET_FLAG) * 8,
                                   8);
            return offset;
        }
    }
    return 0;
}

static uint64_t take_base_distance(Bytes *rest)
{
    uint8_t byte = take_byte(rest);
    uint64_t distance = byte & 0x7f;
    while (byte & 0x80) {
        byte = take_byte(rest);
        distance = (distance + 1) << 7 | (byte & 0x7f);
    }
    return distance;
}

static int read_packed(const Pack *pack, uint64_t offset, unsigned depth, Buffer *out)
{
    char header[2 * MAX_ID_SIZE];
    Bytes rest = read_at(pack->data, offset, header, sizeof(header));
    if (offset == 0 || rest.len == 0 || depth > MAX_DELTA_DEPTH)
        return -EBADMSG;
    unsigned type = (uint8_t)header[0] >> 4 & 7;
    skip_varint(&rest);
    if (type == TYPE_BLOB)
        return inflate_at(pack->data, offset + (size_t)(rest.data - header), out);

    uint64_t base_offset = 0;
    if (type == TYPE_OFFSET_DELTA) {
        base_offset = offset - take_base_distance(&rest);
    } else if (type == TYPE_ID_DELTA && rest.len >= pack->id_size) {
        base_offset = find_offset(pack, rest.data);
        rest = bytes_skip(rest, pack->id_size);
    }
    AUTO(buffer_clear) Buffer base = {.sensitive = true};
    AUTO(buffer_clear) Buffer delta = {.sensitive = true};
    TRY(read_packed(pack, base_offset, depth + 1, &base));
    TRY(inflate_at(pack->data, offset + (size_t)(rest.data - header), &delta));
    return apply_delta(buffer_bytes(&base), buffer_bytes(&delta), out);
}

static int search_packs(int objects, Bytes object_id, Buffer *out)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    TRY(listing_read(objects, "pack", &listing));
    VEC_EACH(entry, &listing.entries) {
        if (!bytes_has_suffix_nocase(bytes_from_string(entry->name), ".idx"))
            continue;
        AUTO(free) char *index_name = xasprintf("pack/%s", entry->name);
        AUTO(free)
        char *data_name = xasprintf("%.*spack", (int)(strlen(index_name) - strlen("idx")), index_name);
        AUTO(close) int index = open_regular_file(objects, index_name);
        Pack pack = {.index = index, .id_size = object_id.len};
        uint64_t offset = index < 0 ? 0 : find_offset(&pack, object_id.data);
        if (offset == 0)
            continue;
        AUTO(close) int data = pack.data = open_regular_file(objects, data_name);
        TRY(data);
        return read_packed(&pack, offset, 0, out);
    }
    return -ENOENT;
}

static int read_loose(int objects, Bytes object_id, Buffer *out)
{
    AUTO(buffer_clear) Buffer name = {};
    AUTO(buffer_clear) Buffer object = {.sensitive = true};
    for (size_t i = 0; i < object_id.len; i++)
        buffer_format(&name, "%s%02x", i == 1 ? "/" : "", (uint8_t)object_id.data[i]);
    AUTO(close) int fd = open_regular_file(objects, buffer_bytes(&name).data);
    TRY(fd);
    TRY(inflate_at(fd, 0, &object));
    Bytes content = buffer_bytes(&object);
    bytes_split_next(&content, '\0'); /* the type and size */
    buffer_add(out, content);
    return 0;
}

int git_object_read(const char *git_directory, Bytes object_id, Buffer *out)
{
    /* A linked worktree's directory is COMMON/worktrees/NAME. */
    AUTO(free) char *parent = path_join(git_directory, "..");
    bool is_linked = streq(strrchr(parent, '/'), "/worktrees");
    AUTO(free) char *path = path_join(git_directory, is_linked ? "../../objects" : "objects");
    AUTO(close) int objects = directory_open(AT_FDCWD, path);
    TRY(objects);
    if (object_id.len > MAX_ID_SIZE)
        return -EINVAL;
    return read_loose(objects, object_id, out) == 0 ? 0 : search_packs(objects, object_id, out);
}
