# For release, and for a resume that finds the freeze of an earlier release, in addition to migrate.yaml. Nothing else
# changes the spec of an AppProject. Bind the Role where Argo CD runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argocd-retrack-release
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [appprojects]
    verbs: [patch]
