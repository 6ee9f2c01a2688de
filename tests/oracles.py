"""Slow, literal float64 versions of the definitions, which share no code with the package."""

import itertools
import math

import numpy as np


def bilinear(plane, y, x):
    value = np.zeros(plane.shape[2])
    for row, column in itertools.product((math.floor(y), math.floor(y) + 1), (math.floor(x), math.floor(x) + 1)):
        if 0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]:
            value += (1 - abs(y - row)) * (1 - abs(x - column)) * plane[row, column]
    return value


def deform_conv(x, offsets, kernel, mask=None, stride=(1, 1), padding=(0, 0), dilation=(1, 1)):
    kh, kw, per_group, outputs = kernel.shape
    groups, offset_groups = x.shape[3] // per_group, offsets.shape[3] // (2 * kh * kw)
    y = np.zeros((*offsets.shape[:3], outputs))
    for n, row, column, i, j in np.ndindex(*offsets.shape[:3], kh, kw):
        samples = []
        for group, plane in enumerate(np.split(x[n].astype(float), offset_groups, axis=2)):
            tap = group * kh * kw + i * kw + j
            dy, dx = offsets[n, row, column, 2 * tap : 2 * tap + 2].astype(float)
            at_y = row * stride[0] - padding[0] + i * dilation[0] + dy
            at_x = column * stride[1] - padding[1] + j * dilation[1] + dx
            samples.append(bilinear(plane, at_y, at_x) * (1 if mask is None else mask[n, row, column, tap]))
        pairs = zip(np.split(np.concatenate(samples), groups), np.split(kernel[i, j], groups, axis=1), strict=True)
        y[n, row, column] += np.concatenate([part @ weights for part, weights in pairs])
    return y


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def atss(boxes, levels):
    anchors = [
        (level, (column + 0.5) * 2 ** (level + 3), (row + 0.5) * 2 ** (level + 3), 2 ** (level + 5))
        for level, size in enumerate(levels)
        for row, column in np.ndindex(size)
    ]
    owner, best = [-1] * len(anchors), [-1.0] * len(anchors)
    for number, box in enumerate(boxes.tolist()):
        middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        overlaps = {}
        for level in range(len(levels)):
            ranked = sorted((math.dist(a[1:3], middle), index) for index, a in enumerate(anchors) if a[0] == level)
            for _, index in ranked[:9]:
                _, x, y, half = anchors[index]
                overlaps[index] = iou((x - half, y - half, x + half, y + half), box)
        threshold = np.mean(list(overlaps.values())) + np.std(list(overlaps.values()), ddof=1)
        for index, overlap in overlaps.items():
            _, x, y, _ = anchors[index]
            inside = min(x - box[0], y - box[1], box[2] - x, box[3] - y) > 0.01
            if overlap >= threshold and inside and overlap > best[index]:
                owner[index], best[index] = number, overlap
    return np.array(owner)


def nms(boxes, scores, labels, threshold):
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if all(labels[other] != labels[index] or iou(boxes[other], boxes[index]) <= threshold for other in kept):
            kept.append(index)
    return kept
