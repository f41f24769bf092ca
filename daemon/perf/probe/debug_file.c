/* SPDX-License-Identifier: MIT */
#include "perf/probe/debug_file.h"

#include <isa-l/crc.h>

#include "perf/probe/roots.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_MAX 64
#define CHECKSUMMED_MAX ((off_t)4 << 30)

/* The header of .eh_frame_hdr, whose table has two offsets of 32 bits for each function. */
#define STARTS_ENCODING "\x01\x1b\x03\x3b"
#define STARTS_HEADER_SIZE 12

typedef struct Wanted {
    char build_id[2 * BUILD_ID_MAX + 1]; /* these are empty if the program has none */
    char link[NAME_MAX + 1];
    uint32_t checksum;
    uid_t owner;
} Wanted;

static int copy_build_id(const char *note, size_t length, void *userdata) {
    char *text = userdata;

    for (size_t i = 0; i < length && length <= BUILD_ID_MAX; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", (unsigned char)note[i]);
    return 0;
}

static void read_build_id(const ElfFile *file, Wanted *ret) {
    (void)elf_file_visit_notes(file, ".note.gnu.build-id", NT_GNU_BUILD_ID, copy_build_id,
                               ret->build_id);
}

/* The section has a file's name, and ends with that file's CRC-32. */
static int read_link(const ElfFile *file, Wanted *ret) {
    AUTO_BUFFER Buffer section = {0};

    int r = elf_file_read_section(file, ".gnu_debuglink", &section);
    if (r < 0)
        return r == -ENOMEM ? r : 0;

    size_t length = strnlen(section.data, section.length);
    if (length > NAME_MAX || length + sizeof(ret->checksum) >= section.length ||
        strchr(section.data, '/'))
        return 0;
    memcpy(ret->link, section.data, length);
    memcpy(&ret->checksum, section.data + section.length - sizeof(ret->checksum),
           sizeof(ret->checksum));
    return 0;
}

static bool has_checksum(int fd, off_t size, uint32_t wanted) {
    unsigned char block[16384];
    uint32_t checksum = 0;
    off_t offset = 0;

    for (ssize_t n; size <= CHECKSUMMED_MAX && offset < size; offset += n) {
        n = pread(fd, block, sizeof(block), offset);
        if (n <= 0)
            return false;
        checksum = crc32_gzip_refl(checksum, block, (uint64_t)n);
    }
    return offset == size && checksum == wanted;
}

/* The symbols of another build would set probes amid instructions. */
static bool try_file(const Wanted *wanted, const char *root, const char *path, DebugFile *ret) {
    AUTO_CLOSE int handle = open_in_root(root ? root : "/", path);
    AUTO_CLOSE int fd =
        handle < 0 ? handle : open_path(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", handle);
    CLEANUP(elf_file_done) ElfFile file = {0};
    Wanted found = {0};
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return false;
    AUTO_FAILURE Failure *failure = elf_file_open(&file, fd, path, true);
    if (failure || !elf_file_section(&file, NULL, SHT_SYMTAB, &(GElf_Shdr){0}))
        return false;
    read_build_id(&file, &found);
    if (wanted->build_id[0] ? !streq(found.build_id, wanted->build_id)
                            : !has_checksum(fd, st.st_size, wanted->checksum))
        return false;
    *ret = (DebugFile){TAKE_FD(fd), !root && (st.st_uid == 0 || st.st_uid == wanted->owner)};
    return true;
}

static bool try_root(const Wanted *wanted, const char *root, const char *program, DebugFile *ret) {
    static const char *const around[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_DIRECTORY, ""}};
    const char *slash = strrchr(program, '/');
    char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", wanted->build_id,
                   wanted->build_id + 2);
    if (wanted->build_id[0] && try_file(wanted, root, path, ret))
        return true;
    FOREACH(parts, around, wanted->link[0] && slash ? ELEMENTSOF(around) : 0) {
        (void)snprintf(path, sizeof(path), "%s%.*s%s/%s", (*parts)[0], (int)(slash - program),
                       program, (*parts)[1], wanted->link);
        if (try_file(wanted, root, path, ret))
            return true;
    }
    return false;
}

int debug_file_find(const ElfFile *program, const char *path, const char *root, DebugFile *ret) {
    Wanted wanted = {0};
    struct stat st;

    if (fstat(program->fd, &st) < 0)
        return -errno;
    wanted.owner = st.st_uid;
    read_build_id(program, &wanted);

    int r = read_link(program, &wanted);
    if (r >= 0 && !try_root(&wanted, NULL, path, ret) && root)
        (void)try_root(&wanted, root, path, ret);
    return r;
}

int function_starts_read(const ElfFile *program, FunctionStarts *ret) {
    GElf_Shdr header;

    if (!elf_file_section(program, ".eh_frame_hdr", 0, &header))
        return 0;
    ret->address = header.sh_addr;
    int r = elf_file_read(program, header.sh_offset, header.sh_size, &ret->table);
    return r == -EBADMSG ? 0 : r;
}

static int compare_start(const void *key, const void *entry) {
    int64_t wanted = *(const int64_t *)key;
    int32_t start;

    memcpy(&start, entry, sizeof(start));
    return (wanted > start) - (wanted < start);
}

bool function_starts_contain(const FunctionStarts *starts, uint64_t address) {
    const Buffer *table = &starts->table;
    int64_t wanted = (int64_t)(address - starts->address);

    return table->length > STARTS_HEADER_SIZE &&
           memcmp(table->data, STARTS_ENCODING, strlen(STARTS_ENCODING)) == 0 &&
           bsearch(&wanted, table->data + STARTS_HEADER_SIZE,
                   (table->length - STARTS_HEADER_SIZE) / 8, 8, compare_start);
}
