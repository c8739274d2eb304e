/* What differs when systemd has started the daemon, in a sandbox. */
#pragma once

#include <stdbool.h>

bool is_system_service(void);

/* Gives up the CAP_DAC_OVERRIDE that a unit has granted. Threads that start later lack it too. */
void service_drop_dac_override(void);
