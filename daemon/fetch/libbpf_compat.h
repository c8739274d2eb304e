/* libbpf's calls for BTF, as version 1.0 has them. Debian 11 has version 0.3. */
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#if !defined(LIBBPF_MAJOR_VERSION) || LIBBPF_MAJOR_VERSION < 1

/* Such a libbpf does not load BTF that has 64-bit enums, so no type is one. */
#define BTF_KIND_ENUM64 BTF_KIND_ENUM
#define btf_is_enum64(type) false
#define btf_is_any_enum btf_is_enum
#define btf_enum64 btf_enum
#define btf_enum64_value(enumerator) 0

#define btf__type_cnt(btf) (btf__get_nr_types(btf) + 1)

/* It returns an error in the pointer itself. */
static inline struct btf *btf_or_null(struct btf *btf)
{
	errno = (int)-libbpf_get_error(btf);
	return errno ? NULL : btf;
}

#define btf__parse_raw(path) btf_or_null(btf__parse_raw(path))
#define btf__parse_raw_split(path, base) btf_or_null(btf__parse_raw_split(path, base))

#endif
