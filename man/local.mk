# Each page is made from NAME.scd. The tarball holds both, so building from it needs no scdoc.
man_pages =

dist_man_MANS = $(man_pages)
EXTRA_DIST += $(man_pages:=.scd)
MAINTAINERCLEANFILES = $(man_pages)

man/%: man/%.scd
	$(AM_V_at)$(MKDIR_P) man
	$(AM_V_GEN)$(SCDOC) < $< > $@.tmp && mv $@.tmp $@

# The guides that the pages point to.
dist_doc_DATA = README.md $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.svg)

man_pages += man/tracepointctl.1 man/libtracepointd.3
man_pages += man/tracepointd.8 man/tracepointd.conf.5 man/tracepointd-protocol.7
