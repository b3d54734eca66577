#!/bin/sh
# spamd before Postfix's queue, where it can refuse spam:  port 25 -> spamd (10025) -> Postfix (10026) -> queue.
# Run this as root once spamd is running, then `postfix reload`. It changes master.cf only, and may be run again.
set -e
service() { postconf -M "$1/$2=$*"; }  # adds this line to master.cf, or replaces it

# The way back. Port 25 has checked the client, the envelope and the size; header and body checks are made here.
# This mail is not local, to be rewritten or signed.
service 127.0.0.1:10026 inet n - n - 0 smtpd \
    -o syslog_name=postfix/from-spamd \
    -o content_filter= -o smtpd_proxy_filter= \
    -o receive_override_options=no_unknown_recipient_checks,no_milters \
    -o local_header_rewrite_clients= \
    -o cleanup_service_name=spamd-cleanup -o message_size_limit=0 \
    -o mynetworks=127.0.0.0/8 -o smtpd_authorized_xforward_hosts=127.0.0.0/8 \
    -o smtpd_relay_restrictions=permit_mynetworks,reject \
    -o smtpd_client_restrictions= -o smtpd_helo_restrictions= -o smtpd_sender_restrictions= \
    -o smtpd_recipient_restrictions= -o smtpd_data_restrictions= -o smtpd_end_of_data_restrictions= \
    -o smtpd_reject_unlisted_sender=no -o smtpd_tls_security_level=none -o smtpd_upstream_proxy_protocol=
service spamd-cleanup unix n - n - 0 cleanup -o message_size_limit=0

# Only port 25 is filtered, so mail that your users submit leaves untouched.
# With speed_adjust, Postfix takes in the whole message first, so a slow client holds up nothing else.
port25=smtp/inet
if postconf -M smtp/inet | grep -q postscreen; then port25=smtpd/pass; fi
postconf -PX "$port25/content_filter" "$port25/receive_override_options"
postconf -P "$port25/smtpd_proxy_filter=127.0.0.1:10025" "$port25/smtpd_proxy_options=speed_adjust"
