/* Times objc_sizeof_type, from GCC's Objective-C runtime, on the encodings on
 * standard input, one a line.
 *
 *   sizeof         prints each size, or -1 where the runtime aborts or hangs
 *   sizeof CALLS   makes that many calls, in rotation, and prints the nanoseconds
 */
#include <objc/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void probe(const char *encoding) {
	int status;
	if (fork() == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
		alarm(2);
		dprintf(1, "%d\n", objc_sizeof_type(encoding));
		_exit(0);
	}
	wait(&status);
	if (status != 0)
		dprintf(1, "-1\n");
}

int main(int argc, char **argv) {
	static char *encodings[10000];
	int count = 0;
	for (size_t room = 0; count < 10000 && getline(&encodings[count], &room, stdin) > 0; room = 0)
		*strchr(encodings[count++], '\n') = 0;
	if (argc < 2) {
		for (int i = 0; i < count; i++)
			probe(encodings[i]);
		return 0;
	}
	struct timespec start, end;
	volatile int size;
	long calls = atol(argv[1]);
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; calls > 0; calls--, i = i + 1 == count ? 0 : i + 1)
		size = objc_sizeof_type(encodings[i]);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec);
	return 0;
}
