/* Derives width and sign from the name of a C type, where a format file does not give them. */
#pragma once

#include <stdint.h>

#include "common/span.h"

struct c_type {
	bool known;
	bool is_pointer, is_bool, is_char, is_signed;
	uint8_t width; /* 0: that of the kernel's long */
};

/* Takes the type of one value, such as "const unsigned int", without any array bounds. */
struct c_type c_type_of(struct span text);
