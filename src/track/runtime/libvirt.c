/* SPDX-License-Identifier: MIT */
/* libvirt drops characters from a domain's name to make its cgroup's, and cuts what is left. The
 * whole name is that of the running domain's status file. */
#include "track/runtime/search.h"

#include "base/text.h"

#include <string.h>

static bool may_be_cut_from(const char *cut, const char *name)
{
    while ((cut = strpbrk(cut, PJ_ALPHANUMERICS))) {
        name = strpbrk(name, PJ_ALPHANUMERICS);
        if (!name || *name++ != *cut++)
            return false;
    }
    return true;
}

/* <domain type='kvm' id='5'> */
static bool has_id(const struct pj_search *search, const char *dir, const char *file)
{
    PJ_AUTO_FREE char *text = pj_hostfs_text(search->fs, dir, file);
    char *tag = text ? strstr(text, "<domain ") : NULL;
    char *id = tag ? strstr(strsep(&tag, ">"), " id=") : NULL;

    strsep(&id, "'\"");
    return id && strcmp(strsep(&id, "'\""), search->key->id) == 0;
}

void pj_search_libvirt(const struct pj_search *search)
{
    const struct pj_name_key *key = search->key;
    bool is_vm = key->registry == PJ_REGISTRY_LIBVIRT_QEMU;
    const char *dir = is_vm ? "/run/libvirt/qemu" : "/run/libvirt/lxc";
    PJ_AUTO_STRINGS struct pj_strings files = {0};

    /* If nothing was left of the name, the path has only the id. */
    const char *cut = strcmp(key->path_name, key->id) == 0 ? "" : key->path_name;

    pj_hostfs_list(search->fs, dir, &files);
    for (size_t i = 0; i < files.count && !pj_search_is_done(search); i++) {
        char name[NAME_MAX + 1];

        pj_format(name, sizeof name, "%s", files.items[i]);
        if (pj_cut_suffix(name, ".xml") && may_be_cut_from(cut, name) &&
            has_id(search, dir, files.items[i]))
            pj_search_found(search, is_vm ? PJ_KIND_VM : PJ_KIND_CONTAINER, name);
    }
}
