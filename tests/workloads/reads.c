/* Spends its time in vfs_read, and in the fput of a replaced descriptor.  ./reads ROUNDS */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const int fd = open("/dev/zero", O_RDONLY);
	char byte;
	if (argc != 2 || fd < 0)
		return 2;
	for (long left = atol(argv[1]); left > 0; left--)
		if (read(fd, &byte, 1) != 1 || dup2(fd, 9) < 0 || dup2(fd, 9) < 0)
			return 1;
	return 0;
}
