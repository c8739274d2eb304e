/* What the two files of the probed program share. */
#pragma once

/* Such a function is called as written, whatever the optimisation. */
#ifdef __clang__
#define PROBED static __attribute__((used, noinline, optnone))
#else
#define PROBED static __attribute__((used, noipa, optimize("O0")))
#endif

long call_other_twin(long number);
