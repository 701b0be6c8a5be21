#define _GNU_SOURCE
#include "cases.h"

#include <athread.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define FAILS(call, code) assert((long)(call) == -1 && errno == code)
#define MAP(bytes) mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

extern void SLAVE_FUN(speak)(), SLAVE_FUN(doubt)(), SLAVE_FUN(misprint)();
extern void SLAVE_FUN(find_stack)(), SLAVE_FUN(wait_for_ever)(), SLAVE_FUN(count_for_ever)();

long given[4], answer, stacks[2];
volatile int flag;
__thread int per_thread = 7;

static void handle(int number) {}

static void files(void)
{
    char text[32] = {0};
    struct stat status;
    assert(!mkdir("made", 0777) && !chdir("made"));
    FILE *file = fopen("b.txt", "w");
    assert(fputs("0123456789", file) >= 0 && !fclose(file));
    int fd = open("b.txt", O_RDWR | O_APPEND);
    assert(fd == 3 && write(fd, "ab", 2) == 2 && pread(fd, text, 4, 8) == 4);
    assert(!strcmp(text, "89ab") && lseek(fd, 0, SEEK_END) == 12);
    assert(fcntl(fd, F_GETFL) == (O_RDWR | O_APPEND) && dup2(fd, 9) == 9 && !ftruncate(9, 11));
    char *mapped = mmap(0, 11, PROT_READ, MAP_PRIVATE, fd, 0);
    assert(!strcmp(mapped, "0123456789a") && !close(fd));
    FAILS(close(fd), EBADF);
    assert(!symlink("b.txt", "a") && !link("b.txt", "c") && !rename("c", "d") && !chmod("d", 0640));
    assert(!stat("a", &status) && status.st_size == 11 && status.st_mode == (S_IFREG | 0640));
    assert(status.st_nlink == 2 && !lstat("a", &status) && S_ISLNK(status.st_mode));
    assert(readlink("a", text, 32) == 5 && !truncate("a", 3) && !access("d", R_OK));
    assert(!utimes("d", (struct timeval[]){{5, 0}, {6, 0}}) && !stat("d", &status));
    assert(status.st_mtime == 6);
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));)
        printf("%s ", entry->d_name);
    assert(!unlink("d") && !mkdir("gone", 0777) && !remove("gone"));
    FAILS(open("absent", O_RDONLY), ENOENT);
    FAILS(open("b.txt", O_WRONLY | O_CREAT | O_EXCL, 0666), EEXIST);
    assert(write(open("/dev/null", O_WRONLY), "x", 1) == 1);
    fflush(stdout);
    dprintf(open("/dev/stdout", O_WRONLY), "%s\n", getcwd(NULL, 0));
}

/* The working folder has the links `file` and `folder` to outside, and ../outside has `kept`. */
static void escapes(void)
{
    int outside = open("../outside", O_RDONLY), kept = open("../outside/kept", O_RDONLY);
    char text[8], name[32];
    assert(read(kept, text, 8) == 4 && !close(creat("own", 0666)));
    assert(!symlink("../outside/new", "dangling") && !symlink("loop", "loop"));
#define REFUSED(call) FAILS(call, EACCES)
    REFUSED(creat("../outside/new", 0666));
    REFUSED(creat("../work-twin/new", 0666));
    REFUSED(creat("dangling", 0666));
    REFUSED(creat("folder/new", 0666));
    REFUSED(creat("folder/../new", 0666));
    REFUSED(open("file", O_WRONLY));
    REFUSED(open("file", O_RDONLY | O_TRUNC));
    REFUSED(open("folder", O_RDWR | O_TMPFILE, 0666));
    REFUSED(openat(outside, "kept", O_RDWR));
    REFUSED(truncate("file", 0));
    REFUSED(unlink("folder/kept"));
    REFUSED(unlinkat(outside, "kept", 0));
    REFUSED(rmdir("folder/empty/"));
    REFUSED(mkdirat(outside, "new", 0777));
    REFUSED(rename("own", "folder/kept"));
    REFUSED(rename("folder/kept", "taken"));
    REFUSED(rename("../work", "../moved"));
    REFUSED(link("folder/kept", "alias"));
    REFUSED(linkat(AT_FDCWD, "file", AT_FDCWD, "alias", AT_SYMLINK_FOLLOW));
    REFUSED(link("own", "folder/new"));
    REFUSED(symlink("own", "folder/new"));
    REFUSED(chmod("file", 0));
    REFUSED(chmod("..", 0));
    REFUSED(fchmod(kept, 0));
    REFUSED(utimes("file", NULL));
    REFUSED(futimens(kept, NULL));
    FAILS(creat("loop/../file", 0666), ELOOP);
    FAILS(creat("absent/../file", 0666), ENOENT);
    FAILS(mkdir("../outside", 0777), EEXIST);
    FAILS(ftruncate(kept, 0), EINVAL);
    FAILS(mmap(0, 4, PROT_WRITE, MAP_SHARED, kept, 0), ENODEV);
    sprintf(name, "/proc/self/fd/%d", kept);
    FAILS(write(open(name, O_WRONLY), "x", 1), EBADF);
    assert(!unlink("file") && !fchdir(outside));
    REFUSED(creat("new", 0666));
    assert(creat("../work/back", 0666) > 0);
}

static void memory(void)
{
    long bytes = 3 << 20;
    char *first = MAP(bytes), *end = (char *)syscall(SYS_brk, 0);
    first[0] = first[bytes - 1] = 1;
    assert(!munmap(first, bytes) && MAP(bytes) == first && !first[0] && !first[bytes - 1]);
    first[5] = first[bytes - 1] = 9;
    char *moved = mremap(first, bytes, 2 * bytes, MREMAP_MAYMOVE);
    assert(moved != first && moved[5] == 9 && moved[bytes - 1] == 9 && !moved[bytes]);
    assert(mremap(moved, 2 * bytes, 3 * bytes, 0) == moved);
    assert(syscall(SYS_brk, end + 9000) == (long)end + 9000);
    end[8000] = 1;
    assert(syscall(SYS_brk, end) == (long)end && syscall(SYS_brk, end + 9000) && !end[8000]);
    assert(syscall(SYS_brk, 1L << 40) == (long)end + 9000);
    FAILS(MAP(1L << 40), ENOMEM);
    FAILS(munmap(moved + 1, 1), EINVAL);
    assert(per_thread++ == 7);
}

static void pointers(void)
{
    struct stat status;
    void *ldm = (void *)0x100000, *beyond = (void *)(1L << 40);
    FAILS(write(1, NULL, 4), EFAULT);
    FAILS(write(1, ldm, 4), EFAULT);
    FAILS(read(0, pointers, 4), EFAULT);
    FAILS(read(0, &status, -1), EFAULT);
    FAILS(open(beyond, O_RDONLY), EFAULT);
    FAILS(syscall(SYS_fstat, 1, beyond), EFAULT);
    FAILS(syscall(SYS_writev, 1, NULL, 1), EFAULT);
    FAILS(syscall(SYS_clock_gettime, 0, 8), EFAULT);
    FAILS(syscall(SYS_getrandom, 8, 8, 0), EFAULT);
    FAILS(syscall(SYS_mount), ENOSYS);
    FAILS(syscall(SYS_mount), ENOSYS);
}

static void clocks(void)
{
    struct timespec fine;
    struct timeval coarse;
    struct rusage usage;
    struct tms spent;
    sleep(2);
    clock_gettime(CLOCK_MONOTONIC, &fine);
    gettimeofday(&coarse, NULL);
    getrusage(RUSAGE_SELF, &usage);
    assert(coarse.tv_sec == 2 && time(NULL) == 2 && times(&spent) == 200 && !spent.tms_utime);
    assert(!usage.ru_utime.tv_sec && clock() < 100);
    answer = fine.tv_sec * 1000000000 + fine.tv_nsec;
}

int main(int argc, char **argv)
{
    athread_init();
    if (argc == 1)
        answer = given[0] + given[3];
    CASE(echo) {
        char text[80];
        struct utsname names;
        uname(&names);
        for (int n = 2; n < argc; n++)
            printf("[%s]", argv[n]);
        printf(" %s %s %d\n", getenv("GREETING"), names.nodename, athread_get_max_threads());
        while (fgets(text, sizeof text, stdin))
            fputs(text, stderr);
    }
    CASE(status) return atoi(argv[2]);
    CASE(files) files();
    CASE(escapes) escapes();
    CASE(create) return creat(argv[2], 0666) < 0;
    CASE(memory) memory();
    CASE(pointers) pointers();
    CASE(clocks) clocks();
    CASE(random) {
        getrandom(given, 16, 0);
        read(open("/dev/urandom", O_RDONLY), given + 2, 16);
    }
    CASE(order) {
        puts("before");
        for (int n = 0; n < 2; n++) {
            athread_create(n, speak, 0);
            athread_wait(n);
            puts("between");
        }
        printf("no newline");
    }
    CASE(chatter) for (;;) puts("more");
    CASE(stacks) {
        athread_spawn(find_stack, stacks);
        athread_join();
        printf("%lx %lx\n", stacks[0], stacks[1]);
    }
    CASE(leave) athread_spawn(count_for_ever, &flag);
    CASE(ignore) {
        signal(SIGTERM, SIG_IGN);
        return raise(SIGTERM) || raise(SIGCHLD);
    }
    CASE(hang) {
        athread_spawn(wait_for_ever, &flag);
        athread_join(); /* join */
    }
    CASE(doubt) {
        athread_spawn(doubt, 0);
        athread_join();
    }
    CASE(misprint) {
        athread_create(0, misprint, 8);
        athread_join();
    }
    CASE(endless) for (;;) flag++; /* endless */
    CASE(abort) abort(); /* abort */
    CASE(handler) return signal(SIGINT, handle), raise(SIGINT) + 1; /* handler */
    CASE(fork) return fork() + 1; /* fork */
    CASE(system) return system("true") + 1; /* system */
    CASE(socket) return socket(AF_INET, SOCK_STREAM, 0) + 1; /* socket */
    CASE(wild) return strlen((char *)(long)argc) + 1; /* wild */
    else
        return 99;
    return 0;
}
