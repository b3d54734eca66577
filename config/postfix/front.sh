#!/bin/sh
# spamd in front, facing the internet:  port 25 is spamd -> Postfix (10026) -> queue.
# Run this as root, then `postfix reload`, then start spamd. It changes master.cf only, and may be run again.
set -e
service() { postconf -M "$1/$2=$*"; }  # adds this line to master.cf, or replaces it

# Your size limit as it is now, with room for spamd's headers.
limit=$(postconf -hx message_size_limit)
if [ "$limit" != 0 ]; then limit=$((limit + 4096)); fi

# XCLIENT makes Postfix see the real client, so all of your restrictions and milters apply to it as before.
# Only permit_inet_interfaces goes on seeing spamd, and by default it would have strangers' headers rewritten as local.
service 127.0.0.1:10026 inet n - n - - smtpd \
    -o syslog_name=postfix/from-spamd \
    -o content_filter= -o smtpd_proxy_filter= \
    -o smtpd_authorized_xclient_hosts=127.0.0.1 \
    -o local_header_rewrite_clients= \
    -o cleanup_service_name=spamd-cleanup -o message_size_limit=$limit \
    -o smtpd_tls_security_level=none -o smtpd_sasl_auth_enable=no -o smtpd_upstream_proxy_protocol=
service spamd-cleanup unix n - n - 0 cleanup -o message_size_limit=$limit

# Postfix gives up port 25. Its line stays in master.cf, as a comment.
postconf -M# smtp/inet
