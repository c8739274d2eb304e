pkgsysconfdir = $(sysconfdir)/tracepointd
configs = tracepointd.conf forward/journal.conf

recipesdir = $(pkgdatadir)/recipes
dist_recipes_DATA = $(wildcard $(srcdir)/conf/recipes/*.conf)
dist_pkgdata_DATA += conf/prometheus-alerts.yml
dist_bashcompletion_DATA = conf/completion/tracepointctl conf/completion/tracepointd
EXTRA_DIST += $(addprefix conf/,$(configs)) conf/example.conf

# Installing never overwrites a config, and uninstalling keeps one that was edited.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(pkgsysconfdir)/conf.d" "$(DESTDIR)$(pkgsysconfdir)/forward"
	for name in $(configs); do \
		target="$(DESTDIR)$(pkgsysconfdir)/$$name"; \
		test -e "$$target" || $(INSTALL_DATA) $(srcdir)/conf/$$name "$$target" || exit; \
	done

uninstall-local:
	for name in $(configs); do \
		target="$(DESTDIR)$(pkgsysconfdir)/$$name"; \
		if cmp -s $(srcdir)/conf/$$name "$$target"; then rm "$$target"; fi; \
	done
