#include "replay/modules/image.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A process may have only some 65,000 mappings, and perf inject writes a file for each function. */
enum { LARGEST_ON_HEAP = 64 * 1024 };

static struct ur_file_identity identity_of(const struct stat *status)
{
    return (struct ur_file_identity){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                                     status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
}

static void release_bytes(struct ur_file_image *image)
{
    ur_view_deinit(&image->view);
    free(image->heap);
    image->heap = NULL;
}

static const char *read_bytes(struct ur_file_image *image, int fd)
{
    if (image->identity.size > LARGEST_ON_HEAP) {
        if (!ur_view_init(&image->view, fd, image->identity.size))
            return "cannot be mapped";
        return ur_elf_init(&image->elf, image->view.bytes, image->view.size);
    }
    size_t size = (size_t)image->identity.size;
    image->heap = ur_alloc(size, 1);
    /* Files of /proc claim to be empty, and some block when read. */
    ssize_t got = size ? TEMP_FAILURE_RETRY(read(fd, image->heap, size)) : 0;
    return got < 0 ? "cannot be read" : ur_elf_init(&image->elf, image->heap, (size_t)got);
}

static void load(struct ur_file_image *image, int fd)
{
    image->problem = read_bytes(image, fd);
    /* The request is declared with a long, but file systems store an int. */
    uint32_t generation[2] = {0};
    if (image->problem)
        release_bytes(image);
    else if (ioctl(fd, FS_IOC_GETVERSION, generation) == 0)
        image->inode_generation = generation[0];
}

/* The caller holds the lock. */
static struct ur_file_image *add_image(struct ur_image_store *store)
{
    struct ur_file_image *image = ur_alloc(1, sizeof *image);
    image->next = store->images;
    store->images = image;
    return image;
}

const struct ur_file_image *ur_image_store_open(struct ur_image_store *store, const char *path)
{
    struct stat status;
    int fd = ur_open_regular(path, &status);
    if (fd < 0)
        return NULL;
    struct ur_file_identity identity = identity_of(&status);
    pthread_mutex_lock(&store->lock);
    struct ur_file_image *image = ur_dict_get(&store->by_identity, &identity, sizeof identity);
    if (!image) {
        image = add_image(store);
        image->identity = identity;
        ur_dict_put(&store->by_identity, &identity, sizeof identity, image);
    }
    pthread_mutex_unlock(&store->lock);
    if (ur_once_begin(&image->loaded)) {
        load(image, fd);
        ur_once_end(&image->loaded);
    }
    close(fd);
    return image;
}

const struct ur_file_image *ur_image_store_take(struct ur_image_store *store, uint8_t *bytes,
                                                size_t size)
{
    pthread_mutex_lock(&store->lock);
    struct ur_file_image *image = add_image(store);
    pthread_mutex_unlock(&store->lock);
    image->heap = bytes;
    image->problem = ur_elf_init(&image->elf, bytes, size);
    return image;
}

void ur_image_store_deinit(struct ur_image_store *store)
{
    while (store->images) {
        struct ur_file_image *image = store->images;
        store->images = image->next;
        ur_elf_deinit(&image->elf);
        release_bytes(image);
        free(image);
    }
    ur_dict_deinit(&store->by_identity);
}

static int sealed_copy(const struct ur_elf *elf)
{
    int fd = memfd_create("module", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (ur_write_all(fd, elf->bytes, elf->size) && lseek(fd, 0, SEEK_SET) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) == 0)
        return fd;
    close(fd);
    return -1;
}

int ur_file_image_reopen(const struct ur_file_image *image, const char *path)
{
    struct stat status;
    int fd = path ? ur_open_regular(path, &status) : -1;
    if (fd >= 0) {
        struct ur_file_identity identity = identity_of(&status);
        if (memcmp(&identity, &image->identity, sizeof identity) == 0)
            return fd;
        close(fd);
    }
    return sealed_copy(&image->elf);
}
