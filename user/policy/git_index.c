#include "policy/git_index.h"

#include <limits.h>
#include <openssl/sha.h>

#include "os/file.h"

/* In versions 2 and 3, each entry starts a multiple of ENTRY_ALIGNMENT after the header. */
static constexpr size_t HEADER_SIZE = 12;
static constexpr size_t ENTRY_ALIGNMENT = 8;
static constexpr size_t MODE_OFFSET = 24;
static constexpr size_t OBJECT_ID_OFFSET = 40;
static constexpr size_t MAX_ENTRY_SIZE = PATH_MAX + 128;
static constexpr size_t CHUNK_SIZE = 64 * KIB;
static constexpr size_t MAX_INDEX_SIZE = 1024 * MIB;
static constexpr uint64_t FLAG_EXTENDED = 0x4000;
static constexpr uint64_t NAME_LENGTH_MASK = 0xfff;

typedef struct {
    size_t start, end;
} Range;

static Bytes read_chunk(int fd, size_t offset, size_t size, Buffer *storage)
{
    char *data = buffer_reserve(storage, size);
    int length = negative_errno(pread(fd, data, size, (off_t)offset));
    return (Bytes){data, length < 0 ? 0 : (size_t)length};
}

/* Returns the name of the entry that starts at `data`, or nothing if no entry starts there. */
static Bytes get_entry_name(Bytes data, size_t object_id_size)
{
    size_t name_offset = OBJECT_ID_OFFSET + object_id_size + 2;
    if (data.len < name_offset + 2)
        return (Bytes){};
    uint64_t mode = bytes_read_be((Bytes){data.data + MODE_OFFSET, 4});
    uint64_t flags = bytes_read_be((Bytes){data.data + name_offset - 2, 2});
    if (mode != (S_IFREG | 0644) && mode != (S_IFREG | 0755) && mode != S_IFLNK && mode != S_IFDIR &&
        mode != (S_IFDIR | S_IFLNK))
        return (Bytes){};
    Bytes rest = bytes_skip(data, name_offset + (flags & FLAG_EXTENDED ? 2 : 0));
    size_t length = strnlen(rest.data, rest.len);
    return length < rest.len && length == (flags & NAME_LENGTH_MASK) ? bytes_truncate(rest, length)
                                                                     : (Bytes){};
}

/* Whether the first entry in `chunk` sorts before `name`. False in the extensions after the last entry. */
static bool starts_before(Bytes chunk, const char *name)
{
    for (; chunk.len > ENTRY_ALIGNMENT; chunk = bytes_skip(chunk, ENTRY_ALIGNMENT)) {
        Bytes found = get_entry_name(chunk, SHA_DIGEST_LENGTH);
        if (found.len == 0)
            found = get_entry_name(chunk, SHA256_DIGEST_LENGTH);
        if (found.len > 0)
            return strcmp(found.data, name) < 0;
    }
    return false;
}

/* Returns the part of the index that has the entry for `name`, if there is one. */
static Range bisect_entries(int fd, size_t size, const char *name, Buffer *storage)
{
    Range range = {.start = HEADER_SIZE, .end = size};
    Bytes header = read_chunk(fd, 0, HEADER_SIZE, storage);
    if (header.len < HEADER_SIZE || bytes_read_be((Bytes){header.data + 4, 4}) > 3)
        return range;
    while (range.end - range.start > CHUNK_SIZE / 2) {
        size_t middle = range.start + (range.end - range.start) / 2 / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
        if (starts_before(read_chunk(fd, middle, 2 * MAX_ENTRY_SIZE, storage), name))
            range.start = middle;
        else
            range.end = middle;
    }
    range.end = size_min(size, range.end + 2 * MAX_ENTRY_SIZE);
    return range;
}

static int open_index(const char *path, size_t *ret_size)
{
    struct stat status;
    AUTO(close) int fd = negative_errno(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    TRY(fd);
    TRY(negative_errno(fstat(fd, &status)));
    *ret_size = (size_t)status.st_size;
    return S_ISREG(status.st_mode) && *ret_size >= HEADER_SIZE && *ret_size <= MAX_INDEX_SIZE ? TAKE_FD(fd)
                                                                                              : -EBADMSG;
}

bool git_index_find_object(const char *index_path, const char *name, Buffer *ret_object_id)
{
    static const size_t ID_SIZES[] = {SHA_DIGEST_LENGTH, SHA256_DIGEST_LENGTH};
    size_t size;
    AUTO(close) int fd = open_index(index_path, &size);
    if (fd < 0)
        return false;
    AUTO(buffer_clear) Buffer storage = {};
    Range range = bisect_entries(fd, size, name, &storage);
    Bytes chunk = read_chunk(fd, range.start, CHUNK_SIZE, &storage);
    for (; chunk.len > ENTRY_ALIGNMENT; chunk = bytes_skip(chunk, ENTRY_ALIGNMENT)) {
        ARRAY_EACH(id_size, ID_SIZES) {
            Bytes found = get_entry_name(chunk, *id_size);
            if (found.len == 0 || !streq(found.data, name))
                continue;
            buffer_add(ret_object_id, (Bytes){chunk.data + OBJECT_ID_OFFSET, *id_size});
            return true;
        }
    }
    return false;
}

bool git_index_may_have_entry(const char *index_path, const char *name)
{
    AUTO(buffer_clear) Buffer storage = {};
    size_t size;
    AUTO(close) int fd = open_index(index_path, &size);
    Bytes header = fd < 0 ? (Bytes){} : read_chunk(fd, 0, HEADER_SIZE, &storage);
    if (header.len == HEADER_SIZE && bytes_read_be((Bytes){header.data + 4, 4}) == 4)
        return true;
    return git_index_find_object(index_path, name, &storage);
}

bool git_index_has_content(const char *index_path, const char *name, Bytes content)
{
    size_t size;
    AUTO(close) int fd = open_index(index_path, &size);
    if (fd < 0)
        return false;
    AUTO(buffer_clear) Buffer blob = {.sensitive = true};
    buffer_format(&blob, "blob %zu", content.len);
    buffer_add_byte(&blob, '\0');
    buffer_add(&blob, content);
    /* Every version of the index has the object ID as raw bytes. A session cannot forge it without knowing
     * the content. */
    unsigned char sha1[SHA_DIGEST_LENGTH], sha256[SHA256_DIGEST_LENGTH];
    SHA1((const unsigned char *)blob.data, blob.len, sha1);
    SHA256((const unsigned char *)blob.data, blob.len, sha256);

    AUTO(buffer_clear) Buffer storage = {};
    Range range = bisect_entries(fd, size, name, &storage);
    for (size_t offset = range.start; offset < range.end; offset += CHUNK_SIZE) {
        Bytes chunk = read_chunk(fd, offset, CHUNK_SIZE + sizeof(sha256), &storage);
        if (memmem(chunk.data, chunk.len, sha1, sizeof(sha1)) ||
            memmem(chunk.data, chunk.len, sha256, sizeof(sha256)))
            return true;
    }
    return false;
}
