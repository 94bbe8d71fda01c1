"""Rigid image registration scored by normalised cross-correlation on a pyramid."""

import numpy as np


def bilinear(image, x, y):
    h, w = image.shape
    x0 = np.clip(np.floor(x).astype(int), 0, w - 2)
    y0 = np.clip(np.floor(y).astype(int), 0, h - 2)
    fx, fy = x - x0, y - y0
    top = (1 - fx) * image[y0, x0] + fx * image[y0, x0 + 1]
    bottom = (1 - fx) * image[y0 + 1, x0] + fx * image[y0 + 1, x0 + 1]
    return (1 - fy) * top + fy * bottom


def pyramid(image, levels):
    if levels == 1:
        return [image]
    h, w = image.shape
    return [image] + pyramid(image.reshape(h // 2, 2, w // 2, 2).mean(axis=(1, 3)), levels - 1)


def ncc(a, b):
    a, b = a - a.mean(), b - b.mean()
    return a.dot(b) / (np.linalg.norm(a) * np.linalg.norm(b))


def objective(pose, fixed, moving, levels=2):
    angle, *shift = pose
    c, s = np.cos(angle), np.sin(angle)
    cost = 0
    for k, (ref, img) in enumerate(zip(pyramid(fixed, levels), pyramid(moving, levels))):
        rows, cols = np.indices(ref.shape)
        mid = (ref.shape[0] - 1) / 2
        x = c * (cols - mid) - s * (rows - mid) + mid + shift[0] / 2**k
        y = s * (cols - mid) + c * (rows - mid) + mid + shift[1] / 2**k
        inside = (x >= 0) & (x <= 2 * mid) & (y >= 0) & (y <= 2 * mid)
        cost += 1 - ncc(ref[inside], bilinear(img, x[inside], y[inside]))
    return cost


def make_args():
    y, x = np.ogrid[:16, :16]
    fixed = np.exp(-((x - 7) ** 2) / 18 - (y - 8) ** 2 / 7)
    moving = np.exp(-((x - 8.2) ** 2) / 16 - (y - 7.1) ** 2 / 8)
    return np.array([0.08, 0.63, -0.41]), fixed, moving
