trialRedis: {enabled: true}
networkPolicy: {enabled: true}
