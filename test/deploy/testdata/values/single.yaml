replicaCount: 1
data: {existingClaim: gateway-data}
secret: {readTokenKey: ""}
podDisruptionBudget: {enabled: false}
