libdaemon_a_SOURCES += \
	daemon/engine/blueprint.c daemon/engine/blueprint.h \
	daemon/engine/bulletin.c daemon/engine/bulletin.h \
	daemon/engine/change.c daemon/engine/change.h \
	daemon/engine/engine.c daemon/engine/engine.h \
	daemon/engine/family.c daemon/engine/family.h \
	daemon/engine/groups.c daemon/engine/groups.h \
	daemon/engine/host.c daemon/engine/host.h \
	daemon/engine/instance.c daemon/engine/instance.h \
	daemon/engine/place.c daemon/engine/place.h \
	daemon/engine/planner.c daemon/engine/planner.h \
	daemon/engine/self.c daemon/engine/self.h \
	daemon/engine/site.h \
	daemon/engine/step.c daemon/engine/step.h
