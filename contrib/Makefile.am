# Included by the Makefile.am at the top: what is installed beside the plugin and the command.

EXTRA_DIST += contrib docs

man_MANS = docs/man/perfjoule.1 docs/man/collectd-perfjoule.5

completiondir = $(datadir)/bash-completion/completions
completion_DATA = contrib/completion/perfjoule

# Neither takes effect until the operator copies it to /etc: see docs/install.md.
snippetdir = $(pkgdatadir)/collectd.conf.d
snippet_DATA = contrib/collectd/perfjoule.conf
dropindir = $(pkgdatadir)/collectd.service.d
dropin_DATA = contrib/systemd/perfjoule.conf

exportdir = $(pkgdatadir)/ledger
export_DATA = contrib/ledger/collectd-export.conf

# Whole directories, so that a new dashboard or recipe needs no line here.
shared_trees = dashboards/graphite dashboards/influxdb dashboards/prometheus selinux stores
list_shared_files = cd "$(srcdir)/contrib" && find $(shared_trees) -type f ! -name '*~'

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(exportdir)"
	sed 's|^exec /usr/bin/perfjoule|exec "$(bindir)/perfjoule"|' "$(srcdir)/contrib/ledger/export" \
		>"$(DESTDIR)$(exportdir)/export"
	chmod 755 "$(DESTDIR)$(exportdir)/export"
	files=$$($(list_shared_files)) && for file in $$files; do \
		$(MKDIR_P) "$(DESTDIR)$(pkgdatadir)/$${file%/*}" && \
		$(INSTALL_DATA) "$(srcdir)/contrib/$$file" "$(DESTDIR)$(pkgdatadir)/$$file" || exit; \
	done

uninstall-local:
	rm -f "$(DESTDIR)$(exportdir)/export"
	files=$$($(list_shared_files)) && for file in $$files; do \
		rm -f "$(DESTDIR)$(pkgdatadir)/$$file" || exit; \
	done

dist-hook:
	chmod -R u+w "$(distdir)"
	find "$(distdir)" \( -name __pycache__ -o -name node_modules -o -name '*~' \) -prune -exec rm -rf {} +
