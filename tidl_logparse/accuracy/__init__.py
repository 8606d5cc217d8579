"""The questions on accuracy: what does fixed point cost, why, and which options and lists cure that?

Start with `questions.py`. The arithmetic itself is in `simulation`.
"""
