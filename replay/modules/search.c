/* Finding the file for a module. docs/files.md gives the order. */
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "replay/modules/build_id.h"
#include "replay/modules/state.h"

/* Keeps the most telling failure, and of equals the first. */
static bool pass_over(struct ur_module *module, enum ur_module_status status, const char *place,
                      const char *phrase)
{
    static const int weights[] = {
        [UR_MODULE_MISSING] = 0, [UR_MODULE_INVALID] = 1, [UR_MODULE_MISMATCH] = 2};
    if (!module->problem || weights[status] > weights[module->status])
        ur_module_reject(module, status, "%s %s", place, phrase);
    return false;
}

static bool is_debug_only(const struct ur_elf *elf)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].type == SHT_NOBITS && strcmp(elf->sections[i].name, ".text") == 0)
            return true;
    return false;
}

/* Says in `phrase` how a file differs from the recorded one, if it does. */
static bool is_another_file(const struct ur_module_state *state, const struct ur_elf *elf,
                            struct ur_text *phrase)
{
    const struct ur_build_id *wanted = &state->module.wanted_build_id;
    if (state->asked_machine && elf->machine != state->asked_machine)
        ur_text_printf(phrase, "is for another architecture (ELF machine %u, not %u)", elf->machine,
                       state->asked_machine);
    else if (wanted->size && !elf->build_id.size)
        ur_text_printf(phrase, "has no build-id, but should have %s", UR_BUILD_ID_HEX(wanted));
    else if (wanted->size && !ur_build_id_matches(wanted, &elf->build_id))
        ur_text_printf(phrase, "has build-id %s, not %s", UR_BUILD_ID_HEX(&elf->build_id),
                       UR_BUILD_ID_HEX(wanted));
    return phrase->size != 0;
}

static bool try_image(struct ur_module_state *state, const struct ur_file_image *image,
                      const char *name, const char *path)
{
    struct ur_module *module = &state->module;
    UR_TEXT(difference);
    if (image->problem)
        return pass_over(module, UR_MODULE_INVALID, name, image->problem);
    /* A cut may have taken the build-id with it. Such a file is refused below. */
    if (!ur_elf_is_cut_short(&image->elf) && is_another_file(state, &image->elf, &difference))
        return pass_over(module, UR_MODULE_MISMATCH, name, difference.data);
    if (is_debug_only(&image->elf))
        return pass_over(module, UR_MODULE_INVALID, name, "has only debug information, no code");
    const char *problem = ur_module_take_image(state, image, path);
    if (problem)
        return pass_over(module, UR_MODULE_INVALID, name, problem);
    module->verified = module->wanted_build_id.size != 0;
    return true;
}

static bool try_place(struct ur_module_state *state, const struct ur_file_place *place)
{
    UR_TEXT(name);
    UR_TEXT(path);
    ur_place_name(place, &name);
    ur_module_add_tried(&state->module, name.data);
    const struct ur_file_image *image = NULL;
    if (ur_place_resolve(place, &path))
        image = ur_image_store_open(&state->set->images, path.data);
    if (image)
        return try_image(state, image, name.data, path.data);

    int failure = errno;
    struct stat status;
    /* A folder is no candidate: perf's cache has one where it once had the file. */
    if (failure == ENOENT || failure == ENOTDIR ||
        (failure == EMEDIUMTYPE && stat(path.data, &status) == 0 && S_ISDIR(status.st_mode)))
        return false;
    UR_TEXT(phrase);
    ur_text_printf(&phrase, "cannot be opened: %s", ur_open_failure(failure));
    return pass_over(&state->module, failure == EMEDIUMTYPE ? UR_MODULE_INVALID : UR_MODULE_MISSING,
                     name.data, phrase.data);
}

static void list_places(struct ur_places *places, const struct ur_lookup *lookup,
                        const struct ur_mapping *mapping)
{
    const struct ur_file *file = mapping->file;
    bool vdso = mapping->kind == UR_MAPPING_VDSO;
    if (lookup->symfs)
        ur_places_add(places, lookup->symfs, "%s", file->path);
    ur_places_add_cached(places, lookup, &file->build_id, vdso ? "/vdso" : "/elf");
    ur_places_add_cached(places, lookup, &file->build_id, "");
    for (size_t i = 0; i < lookup->search_path_count; i++) {
        const char *folder = lookup->search_paths[i];
        ur_places_add(places, NULL, "%s/%s", folder, ur_base_name(file->path));
        ur_places_add_build_id(places, NULL, folder, &file->build_id, vdso ? "/vdso" : "/elf");
        ur_places_add_build_id(places, NULL, folder, &file->build_id, "");
    }
    if (!lookup->symfs && !vdso)
        ur_places_add(places, NULL, "%s", file->path);
}

static bool was_replaced(const struct ur_file *file, const struct ur_file_image *image)
{
    if (file->deleted)
        return true;
    if (!file->inode || image->identity.device != makedev(file->major, file->minor))
        return false;
    /* A linker removes its output first, and the new file often gets the same inode number. */
    return image->identity.inode != file->inode ||
           (file->inode_generation && image->inode_generation &&
            (uint32_t)file->inode_generation != image->inode_generation);
}

static const struct ur_file_image *own_vdso(struct ur_modules *modules)
{
    if (ur_once_begin(&modules->own_vdso_read)) {
        const void *start = (const void *)getauxval(AT_SYSINFO_EHDR);
        if (start) {
            /* The kernel maps the whole file, and the section headers end it. */
            const ElfW(Ehdr) *header = start;
            size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
            modules->own_vdso = ur_image_store_take(&modules->images, ur_memdup(start, size), size);
        }
        ur_once_end(&modules->own_vdso_read);
    }
    return modules->own_vdso;
}

static bool is_running_release(const char *release)
{
    struct utsname names;
    return release && uname(&names) == 0 && strcmp(names.release, release) == 0;
}

static bool try_own_vdso(struct ur_module_state *state)
{
    static const char name[] = "this machine's vDSO";
    if (!state->module.wanted_build_id.size &&
        !is_running_release(state->set->lookup.kernel_release))
        return pass_over(&state->module, UR_MODULE_MISSING, "the recording",
                         "has no build-id for the vDSO, and is not known to be of this kernel");
    const struct ur_file_image *image = own_vdso(state->set);
    if (!image)
        return false;
    ur_module_add_tried(&state->module, name);
    /* That another kernel has another vDSO is no sign of a mix-up. */
    UR_TEXT(difference);
    if (is_another_file(state, &image->elf, &difference))
        return pass_over(&state->module, UR_MODULE_MISSING, name, difference.data);
    return try_image(state, image, name, NULL);
}

static bool try_debuginfod(struct ur_module_state *state)
{
    struct ur_module *module = &state->module;
    if (!state->set->debuginfod || !module->wanted_build_id.size)
        return false;
    UR_AUTO_FREE char *path =
        ur_debuginfod_fetch(state->set->debuginfod, UR_FETCH_EXECUTABLE, &module->wanted_build_id);
    if (path)
        return try_place(state, &(struct ur_file_place){.path = path});
    const char *failure = errno == ENOENT ? "no server has it" : strerror(errno);
    UR_TEXT(place);
    ur_text_printf(&place, "debuginfod (%s)", failure);
    ur_module_add_tried(module, place.data);
    return false;
}

static bool try_everywhere(struct ur_module_state *state, const struct ur_mapping *mapping)
{
    struct ur_module *module = &state->module;
    UR_PLACES(places);
    list_places(&places, &state->set->lookup, mapping);
    for (size_t i = 0; i < places.count; i++) {
        const struct ur_file_place *place = &places.items[i];
        if (!try_place(state, place))
            continue;
        module->replaced = !module->verified && !place->root &&
                           strcmp(place->path, module->path) == 0 &&
                           was_replaced(mapping->file, state->file.image);
        module->stand_in =
            !module->verified &&
            (module->replaced || state->file.image->identity.inode != mapping->file->inode);
        return true;
    }
    return (mapping->kind == UR_MAPPING_VDSO && try_own_vdso(state)) || try_debuginfod(state);
}

void ur_module_search(struct ur_module_state *state, const struct ur_mapping *mapping)
{
    struct ur_module *module = &state->module;
    if (!state->set->lookup.sealed && try_everywhere(state, mapping))
        return;
    if (!module->problem)
        ur_module_reject(module, UR_MODULE_MISSING, "%s %s", module->path,
                         mapping->file->deleted ? "was deleted, and no copy was found"
                                                : "was not found");
}
