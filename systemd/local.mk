services = \
	systemd/tracepointd.service \
	systemd/tracepointd-forward@.service \
	systemd/tracepointd-history.service \
	systemd/tracepointd-metrics.service

systemdunit_DATA = $(services)
dist_systemdunit_DATA = systemd/tracepointd.socket
dist_sysusers_DATA = systemd/tracepointd.conf
EXTRA_DIST += $(services:=.in) systemd/client-sandbox.inc
CLEANFILES += $(services)

systemd/%.service: systemd/%.service.in systemd/client-sandbox.inc Makefile
	$(AM_V_at)$(MKDIR_P) systemd
	$(AM_V_GEN)sed -e 's|@bindir[@]|$(bindir)|; s|@sbindir[@]|$(sbindir)|' \
		-e 's|@sysconfdir[@]|$(sysconfdir)|' \
		-e '/@CLIENT_SANDBOX[@]/{r $(word 2,$^)' -e 'd}' $< > $@.tmp && mv $@.tmp $@
