"""The evaluator's questions about test results: did the targets pass, and did anything break?"""
