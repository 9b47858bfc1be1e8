# Empty, because a token in a repository is no secret. The agents start once it has one:
#
#   printf 'stringData: {token: "%s"}' "$(openssl rand -hex 32)" |
#     kubectl -n smolder patch secret smolder --patch-file /dev/stdin
#
# Every key becomes a file in /run/secrets/smolder, so a back end's credentials can go here too.
apiVersion: v1
kind: Secret
metadata:
  name: smolder
type: Opaque
