# For run, resume, rollback, a live rehearse and audit --probe. Bind the ClusterRole on every destination cluster,
# and the Role where Argo CD runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: argocd-retrack-migrate
rules:
  - apiGroups: ['*']
    resources: ['*']
    verbs: [get, list]
  # Every kind that your apps deploy, and argocd-cm. RBAC cannot say "all but AppProjects", so the groups are listed.
  # Add those of your custom resources: a run names each permission that it lacks before it writes anything.
  - apiGroups:
      - ''
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - discovery.k8s.io
      - flowcontrol.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
    resources: ['*']
    verbs: [patch]
  # Add appprojects only if an app deploys them. They then get their tracking id like any other object.
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets]
    verbs: [patch]
  # A probe is a copy of an Application, which lasts for one comparison.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [create, delete]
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
    verbs: [patch, delete]
