/* What differs when systemd has started the daemon, in a sandbox. */
#pragma once

#include <stdbool.h>

bool is_system_service(void);

/* Whether a container's runtime started it. The shipped image, Podman and the kubelet say so. */
bool is_in_container(void);

/* Gives up the CAP_DAC_OVERRIDE that a unit has granted. Threads that start later lack it too. */
void service_drop_dac_override(void);
