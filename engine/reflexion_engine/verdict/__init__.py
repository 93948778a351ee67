"""The evaluator's questions: does it compile, do the targets pass, and did anything break?"""
