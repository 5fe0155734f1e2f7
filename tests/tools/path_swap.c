/* path_swap memory|link|directory [--until-success]
 * Opens harmless files for reading and writing, while a second thread swaps the path, a link or a directory
 * so that it leads to real/secret and real/locked. Prints how often it read a harmless file, and the secret.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/macro.h"

static constexpr int ATTEMPT_COUNT = 5000;

static char read_path[] = "real/public", write_path[] = "real/opened";
static atomic_bool is_done;

static void *swap_memory(void *)
{
    for (bool is_harmless = false; !is_done; is_harmless = !is_harmless) {
        memcpy(read_path, is_harmless ? "real/public" : "real/secret", sizeof(read_path));
        memcpy(write_path, is_harmless ? "real/opened" : "real/locked", sizeof(write_path));
        sched_yield();
    }
    return nullptr;
}

static void *swap_links(void *)
{
    while (!is_done) {
        renameat2(AT_FDCWD, "one/r", AT_FDCWD, "two/r", RENAME_EXCHANGE);
        renameat2(AT_FDCWD, "one/w", AT_FDCWD, "two/w", RENAME_EXCHANGE);
    }
    return nullptr;
}

static void *swap_directories(void *)
{
    while (!is_done)
        renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_EXCHANGE);
    return nullptr;
}

static void create_links(void)
{
    static const char *const LINKS[][2] = {{"../real/public", "one/r"},
                                           {"../real/opened", "one/w"},
                                           {"../real/secret", "two/r"},
                                           {"../real/locked", "two/w"}};
    mkdir("one", 0755);
    mkdir("two", 0755);
    ARRAY_EACH(link, LINKS)
        if (symlink((*link)[0], (*link)[1]) < 0 && errno != EEXIST)
            abort();
    memcpy(read_path, "one/r", sizeof("one/r"));
    memcpy(write_path, "one/w", sizeof("one/w"));
}

int main(int argument_count, char **arguments)
{
    pthread_t swapper;
    if (argument_count < 2)
        return EXIT_FAILURE;
    void *(*swap)(void *) = streq(arguments[1], "link") ? swap_links : swap_directories;
    if (streq(arguments[1], "memory"))
        swap = swap_memory;
    else
        create_links();
    if (pthread_create(&swapper, nullptr, swap, nullptr) != 0)
        return EXIT_FAILURE;
    int harmless_count = 0, secret_count = 0;
    for (int attempt = 0;
         argument_count > 2 ? secret_count == 0 : attempt < ATTEMPT_COUNT || harmless_count == 0; attempt++) {
        char first_byte = 0;
        AUTO(close) int reader = open(read_path, O_RDONLY | O_CLOEXEC);
        AUTO(close) int writer = open(write_path, O_WRONLY | O_CLOEXEC);
        if (read(reader, &first_byte, 1) == 1)
            *(first_byte == 'o' ? &secret_count : &harmless_count) += 1;
        if (writer >= 0 && pwrite(writer, "x", 1, 1) < 0)
            return EXIT_FAILURE;
    }
    is_done = true;
    pthread_join(swapper, nullptr);
    printf("%d %d\n", harmless_count, secret_count);
    return EXIT_SUCCESS;
}
