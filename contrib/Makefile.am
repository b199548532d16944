# Included by the Makefile.am at the top: what is installed beside the plugin and the command.

EXTRA_DIST += contrib docs

man_MANS = docs/man/perfjoule.1 docs/man/collectd-perfjoule.5

completiondir = $(datadir)/bash-completion/completions
completion_DATA = contrib/completion/perfjoule

# Neither takes effect until the operator copies it to /etc: see docs/reference/install.md.
snippetdir = $(pkgdatadir)/collectd.conf.d
snippet_DATA = contrib/collectd/perfjoule.conf
dropindir = $(pkgdatadir)/collectd.service.d
dropin_DATA = contrib/systemd/perfjoule.conf

exportdir = $(pkgdatadir)/ledger
export_DATA = contrib/ledger/collectd-export.conf

# Prometheus's rules live in the chart, which can hold no file from outside it.
rulesdir = $(pkgdatadir)/rules
rules_DATA = contrib/helm/perfjoule/rules/alerts.yml contrib/helm/perfjoule/rules/kepler.yml \
	contrib/helm/perfjoule/rules/kepler-0.9.yml

# The unit of `perfjoule serve`. Nothing enables it.
unitdir = $(prefix)/lib/systemd/system

# Whole directories, so that a new dashboard or recipe needs no line here.
shared_trees = dashboards/graphite dashboards/influxdb dashboards/labelled dashboards/prometheus selinux stores
list_shared_files = cd "$(srcdir)/contrib" && find $(shared_trees) -type f ! -name '*~'

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(exportdir)" "$(DESTDIR)$(unitdir)"
	sed 's|^ExecStart=/usr/bin/|ExecStart=$(bindir)/|' "$(srcdir)/contrib/systemd/perfjoule.service" \
		>"$(DESTDIR)$(unitdir)/perfjoule.service"
	chmod 644 "$(DESTDIR)$(unitdir)/perfjoule.service"
	sed 's|^exec /usr/bin/perfjoule|exec "$(bindir)/perfjoule"|' "$(srcdir)/contrib/ledger/export" \
		>"$(DESTDIR)$(exportdir)/export"
	chmod 755 "$(DESTDIR)$(exportdir)/export"
	files=$$($(list_shared_files)) && for file in $$files; do \
		$(MKDIR_P) "$(DESTDIR)$(pkgdatadir)/$${file%/*}" && \
		$(INSTALL_DATA) "$(srcdir)/contrib/$$file" "$(DESTDIR)$(pkgdatadir)/$$file" || exit; \
	done

uninstall-local:
	rm -f "$(DESTDIR)$(exportdir)/export" "$(DESTDIR)$(unitdir)/perfjoule.service"
	files=$$($(list_shared_files)) && for file in $$files; do \
		rm -f "$(DESTDIR)$(pkgdatadir)/$$file" || exit; \
	done

dist-hook:
	chmod -R u+w "$(distdir)"
	find "$(distdir)" \( -name __pycache__ -o -name node_modules -o -name '*~' \) -prune -exec rm -rf {} +
