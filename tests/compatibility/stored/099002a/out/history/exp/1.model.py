def policy(features):
    return features["mask"].argmax()
