#include "base/service_manager.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

bool is_system_service(void)
{
	return getppid() == 1 && getenv("INVOCATION_ID");
}

bool is_in_container(void)
{
	return getenv("container") || getenv("KUBERNETES_SERVICE_HOST");
}

void service_drop_dac_override(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	__u32 others = ~CAP_TO_MASK(CAP_DAC_OVERRIDE);

	if (!is_system_service() ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_DAC_OVERRIDE, 0, 0) != 1 ||
	    syscall(SYS_capget, &header, sets) < 0)
		return;
	sets[0].effective &= others;
	sets[0].permitted &= others;
	sets[0].inheritable &= others;
	if (syscall(SYS_capset, &header, sets) < 0)
		log_warning("cannot drop CAP_DAC_OVERRIDE: %m; add capset to SystemCallFilter=");
}
