/* For a build without libbpf. Nothing loads, so no caller has types to look into. */
#include "fetch/kernel_types.h"

const struct btf *kernel_types_load(const char *module, struct error *err)
{
	error_set(err, ENOTSUP, "this tracepointd was built without libbpf, and cannot read BTF");
	return NULL;
}

bool kernel_types_are_loaded(void)
{
	return false;
}

void kernel_types_forget(void)
{
}

bool kernel_types_find(const struct btf *btf, struct span tag, const char *name, struct type *ret)
{
	return false;
}

bool kernel_types_function(const struct btf *btf, const char *name, struct function_type *ret)
{
	return false;
}

bool kernel_types_member(const struct btf *btf, uint32_t id, struct span name,
			 struct member_type *ret)
{
	return false;
}

void kernel_types_each_member(const struct btf *btf, uint32_t id,
			      void (*visit)(void *userdata, const char *name), void *userdata)
{
}

int kernel_types_enum_names(const struct btf *btf, const struct type *type,
			    struct value_names *names)
{
	return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
bool kernel_types_enumerator(const struct btf *btf, struct span name, uint64_t *ret)
{
	return false;
}
