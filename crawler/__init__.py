"""crawler-cluster"""
