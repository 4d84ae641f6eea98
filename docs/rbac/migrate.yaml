# For run, resume, rollback, release and a live rehearse. Bind the ClusterRole on every destination cluster,
# and the Role where Argo CD runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: argocd-retrack-migrate
rules:
  - apiGroups: ['*']
    resources: ['*']
    verbs: [get, list]
  # You may narrow this to applications, appprojects, configmaps and the kinds that your apps deploy.
  - apiGroups: ['*']
    resources: ['*']
    verbs: [patch]
  # Kubernetes lets you patch a role or a binding, even its metadata, only if you could have granted it.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [escalate, bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argocd-retrack-migrate
  namespace: argocd
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [argocd-retrack]
    verbs: [delete]
