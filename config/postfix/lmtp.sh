#!/bin/sh
# spamd after Postfix's queue, as the last step before Dovecot:  queue -> spamd (10025) -> Dovecot's LMTP.
# It filters all mail for virtual_mailbox_domains, with aliases expanded. Mail for anywhere else never meets it.
# Run this as root once spamd is running, then `postfix reload`. It may be run again.
set -e
service() { postconf -M "$1/$2=$*"; }  # adds this line to master.cf, or replaces it

# The way to spamd. What main.cf sets for mail to the outside (TLS, logins, rewriting, a fallback) does not apply.
service spamd unix - - n - 20 smtp \
    -o syslog_name=postfix/to-spamd \
    -o smtp_send_xforward_command=yes \
    -o smtp_line_length_limit=0 \
    -o disable_mime_output_conversion=yes \
    -o smtp_tls_security_level=none -o smtp_tls_wrappermode=no -o smtp_tls_policy_maps= -o smtp_sasl_auth_enable=no \
    -o smtp_generic_maps= -o smtp_header_checks= -o smtp_body_checks= -o smtp_fallback_relay= -o smtp_bind_address=

# Dovecot answers for each recipient, so each gets a transaction. Without the limit, mail to a long list would expire.
postconf -e 'virtual_transport = spamd:[127.0.0.1]:10025' 'spamd_destination_recipient_limit = 1'
