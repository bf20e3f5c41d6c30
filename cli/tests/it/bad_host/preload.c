/* Makes the host seem worse than it is to the process that preloads this.
 *
 * BAD_HOST_DISK, BAD_HOST_SYNCED  What fsync and fdatasync make safe under the first folder is
 *                                 recorded in the second, by inode. sync_file_range makes nothing safe.
 * BAD_HOST_THREADS                The most threads that the process may have.
 * BAD_HOST_CLOCK                  Seconds that are added to the date.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static pthread_mutex_t recording = PTHREAD_MUTEX_INITIALIZER;

static void record_name(char *name, ino_t inode, const char *suffix) {
    snprintf(name, PATH_MAX, "%s/%zu%s", getenv("BAD_HOST_SYNCED"), (size_t)inode, suffix);
}

/* A further link keeps the inode's number from passing to another file. */
static void pin(int folder, const char *file, ino_t inode) {
    char name[PATH_MAX];
    record_name(name, inode, ".pin");
    linkat(folder, file, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

/* One line for each entry: whether it is a folder, its inode and its name. */
static void record_names(const char *path, FILE *record) {
    DIR *folder = opendir(path);
    struct stat status;
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (!strcmp(name, ".") || !strcmp(name, "..") || fstatat(dirfd(folder), name, &status, 0))
            continue;
        pin(dirfd(folder), name, status.st_ino);
        fprintf(record, "%d %zu %s\n", S_ISDIR(status.st_mode), (size_t)status.st_ino, name);
    }
    closedir(folder);
}

static void record_contents(const char *path, FILE *record) {
    static char buffer[1 << 16];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t count; (count = read(file, buffer, sizeof buffer)) > 0;)
        fwrite(buffer, 1, (size_t)count, record);
    close(file);
}

/* The real disk is spared, since it has no power cut to outlast. */
int fsync(int file) {
    const char *disk = getenv("BAD_HOST_DISK");
    char handle[64], path[PATH_MAX] = "", partial[PATH_MAX], whole[PATH_MAX];
    struct stat status;
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", file);
    if (fstat(file, &status) || readlink(handle, path, sizeof path - 1) < 0) return -1;
    if (!disk || strncmp(path, disk, strlen(disk))) return 0;

    pthread_mutex_lock(&recording);
    record_name(partial, status.st_ino, ".partial");
    record_name(whole, status.st_ino, "");
    FILE *record = fopen(partial, "we");
    if (!record) abort();
    pin(AT_FDCWD, handle, status.st_ino);
    (S_ISDIR(status.st_mode) ? record_names : record_contents)(handle, record);
    if (fclose(record) || rename(partial, whole)) abort();
    pthread_mutex_unlock(&recording);
    return 0;
}

int fdatasync(int file) { return fsync(file); }

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    const char *most = getenv("BAD_HOST_THREADS");
    struct stat tasks;
    /* The folder has a link for each thread, and two more. */
    if (most && !stat("/proc/self/task", &tasks) && (long)tasks.st_nlink - 2 >= atol(most))
        return EAGAIN;
    return REAL(pthread_create)(thread, attributes, start, argument);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = REAL(clock_gettime);
    int failed = real(clock, time);
    const char *shift = clock == CLOCK_REALTIME ? getenv("BAD_HOST_CLOCK") : NULL;
    if (shift && !failed) time->tv_sec += atol(shift);
    return failed;
}
