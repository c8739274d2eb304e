libdaemon_a_SOURCES += \
	daemon/scope/cgroup_scope.c daemon/scope/cgroup_scope.h \
	daemon/scope/scope.c daemon/scope/scope.h \
	daemon/scope/self.c daemon/scope/self.h \
	daemon/scope/trials.c daemon/scope/trials.h \
	daemon/scope/thread_map.c daemon/scope/thread_map.h \
	daemon/scope/unit_alias.c daemon/scope/unit_alias.h \
	daemon/scope/watch_set.c daemon/scope/watch_set.h \
	daemon/scope/whoami.c daemon/scope/whoami.h
