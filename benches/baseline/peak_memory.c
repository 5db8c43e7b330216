/* Runs a command and prints its peak resident memory in kilobytes to stderr. The memory of the parent process counts
   towards that value, so this small program is the parent instead of the benchmark. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct rusage usage;
    int status;
    if (argc < 2) return 2;
    pid_t child = fork();
    if (child == 0) _exit(execv(argv[1], argv + 1));
    if (wait4(child, &status, 0, &usage) < 0) return 1;
#ifdef __APPLE__
    usage.ru_maxrss /= 1024;
#endif
    fprintf(stderr, "%ld\n", usage.ru_maxrss);
    return status != 0;
}
