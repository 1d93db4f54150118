#!/bin/sh
# kubectl with this master's own administrator certificate.
exec /opt/bin/kubectl --kubeconfig=/etc/kubernetes/bootstrap.kubeconfig --cache-dir=/run/firelay/kubectl "$@"
