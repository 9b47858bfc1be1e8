apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: smolder
resources:
  - namespace.yaml
  - secret.yaml
  - daemonset.yaml
labels:
  - pairs:
      app.kubernetes.io/name: smolder
    includeSelectors: true
# The name gets a hash of the contents, so a change restarts the agents.
configMapGenerator:
  - name: smolder
    files:
      - agent.conf
# Build deploy/Dockerfile, push it to your registry, and add its name here as newName.
images:
  - name: smolder
    newTag: 0.1.0
