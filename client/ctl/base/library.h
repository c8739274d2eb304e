/*
 * Libraries that few commands need are loaded at their first call. If they were linked, loading
 * them would take most of the time of a short command, such as a search of the history.
 *
 * debian/rules and deploy/Containerfile name each of them, since the program's file does not.
 */
#pragma once

/* Returns the address of a function. If the library cannot be loaded, the program ends. */
void *library_find(const char *soname, const char *function);

/* Stands for the function in a call. Each place in the code looks it up once. */
#define LIBRARY_FUNCTION(soname, function)                                                         \
	({                                                                                         \
		static typeof(function) *found_function;                                           \
		found_function ?: (found_function = library_find(soname, #function));              \
	})

/* libdw brings the functions of libelf with it. */
#define LIBDW(function) LIBRARY_FUNCTION("libdw.so.1", function)
#define LIBSTDCXX(function) LIBRARY_FUNCTION("libstdc++.so.6", function)
#define LIBSYSTEMD(function) LIBRARY_FUNCTION("libsystemd.so.0", function)
