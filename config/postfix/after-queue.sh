#!/bin/sh
# spamd after Postfix's queue:  port 25 -> queue -> spamd (10025) -> Postfix (10026) -> delivery.
# Run this as root once spamd is running, then `postfix reload`. It changes master.cf only, and may be run again.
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

# The way back. Port 25 has made every check already, and a refusal here would be a bounce: so there is no size
# limit, which spamd's headers could take a message over. Nor is this mail local, to be rewritten or signed.
service 127.0.0.1:10026 inet n - n - 0 smtpd \
    -o syslog_name=postfix/from-spamd \
    -o content_filter= -o smtpd_proxy_filter= \
    -o receive_override_options=no_unknown_recipient_checks,no_header_body_checks,no_milters \
    -o local_header_rewrite_clients= \
    -o cleanup_service_name=spamd-cleanup -o message_size_limit=0 \
    -o mynetworks=127.0.0.0/8 -o smtpd_authorized_xforward_hosts=127.0.0.0/8 \
    -o smtpd_relay_restrictions=permit_mynetworks,reject \
    -o smtpd_client_restrictions= -o smtpd_helo_restrictions= -o smtpd_sender_restrictions= \
    -o smtpd_recipient_restrictions= -o smtpd_data_restrictions= -o smtpd_end_of_data_restrictions= \
    -o smtpd_reject_unlisted_sender=no -o smtpd_tls_security_level=none -o smtpd_upstream_proxy_protocol=
service spamd-cleanup unix n - n - 0 cleanup -o message_size_limit=0 -o hopcount_limit=200

# Only port 25 is filtered, so mail that your users submit leaves untouched. Aliases are expanded on the way back.
port25=smtp/inet
if postconf -M smtp/inet | grep -q postscreen; then port25=smtpd/pass; fi
postconf -PX "$port25/smtpd_proxy_filter" "$port25/smtpd_proxy_options"
postconf -P "$port25/content_filter=spamd:[127.0.0.1]:10025" "$port25/receive_override_options=no_address_mappings"
