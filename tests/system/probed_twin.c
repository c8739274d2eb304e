/* A second static function with a name that probed.c has too. */
#include "probed.h"

PROBED long twin(long number)
{
	return number - 1;
}

long call_other_twin(long number)
{
	return twin(number);
}
