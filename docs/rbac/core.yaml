# For --core, in addition to one of the other files. In core mode the argocd CLI runs Argo CD's API server itself, with
# your rights. Bind the Role where Argo CD runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argocd-retrack-core
  namespace: argocd
rules:
  # It reaches Redis and the repo server through their pods.
  - apiGroups: ['']
    resources: [pods/portforward]
    verbs: [create]
  - apiGroups: ['']
    resources: [configmaps, secrets]
    verbs: [watch]
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets, appprojects]
    verbs: [watch]
