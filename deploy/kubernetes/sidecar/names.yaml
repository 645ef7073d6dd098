# Lets a namePrefix or a nameSuffix reach the account's name in its token.
nameReference:
  - kind: ServiceAccount
    fieldSpecs:
      - {kind: Secret, path: metadata/annotations/kubernetes.io\/service-account.name}
