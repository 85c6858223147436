/*
 * A FUSE server whose every name is the same file: one_file_fs FILE FOLDER. Stop it with SIGSTOP
 * for a file system that does not answer. It makes the file `mounted` when it is ready.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static int device, file;
static uint64_t request[(1 << 20) / 8], last_node = FUSE_ROOT_ID;
static char contents[1 << 20];

static void reply(int errnum, const void *bytes, size_t size)
{
	struct fuse_out_header header = { (uint32_t)(sizeof(header) + size), -errnum,
					  ((struct fuse_in_header *)request)->unique };
	const struct iovec parts[] = { { &header, sizeof(header) }, { (void *)bytes, size } };
	if (writev(device, parts, 2) < 0)
		perror("reply");
}

static struct fuse_attr describe(uint64_t node)
{
	return (struct fuse_attr){ .ino = node,
				   .size = (uint64_t)lseek(file, 0, SEEK_END),
				   .mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
				   .nlink = 1 };
}

static void serve(const struct fuse_in_header *in)
{
	if (in->opcode == FUSE_INIT) {
		const struct fuse_init_out out = { .major = 7, .minor = 31, .max_write = 4096 };
		reply(0, &out, sizeof(out));
	} else if (in->opcode == FUSE_LOOKUP) {
		const uint64_t node = ++last_node;
		const struct fuse_entry_out out = { node, .entry_valid = 600,
						    .attr = describe(node) };
		reply(0, &out, sizeof(out));
	} else if (in->opcode == FUSE_GETATTR) {
		const struct fuse_attr_out out = { .attr = describe(in->nodeid) };
		reply(0, &out, sizeof(out));
	} else if (in->opcode == FUSE_OPEN) {
		const struct fuse_open_out out = { .open_flags = FOPEN_KEEP_CACHE };
		reply(0, &out, sizeof(out));
	} else if (in->opcode == FUSE_READ) {
		const struct fuse_read_in *wanted = (const void *)(in + 1);
		reply(0, contents,
		      (size_t)pread(file, contents, wanted->size, (off_t)wanted->offset));
	} else if (in->opcode == FUSE_STATFS) {
		reply(0, &(struct fuse_statfs_out){ 0 }, sizeof(struct fuse_statfs_out));
	} else if (in->opcode != FUSE_FORGET && in->opcode != FUSE_BATCH_FORGET) {
		reply(ENOSYS, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	char options[96];
	device = open("/dev/fuse", O_RDWR);
	file = open(argv[1], O_RDONLY);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
	if (file < 0 || mount("one_file_fs", argv[2], "fuse", 0, options)) {
		perror(argv[2]);
		return 1;
	}
	close(creat("mounted", 0644));
	while (read(device, request, sizeof(request)) > 0)
		serve((const void *)request);
	return 0;
}
