"""Average precision, confusions, and errors in depth."""

METRICS = {"area": "AP50, area", "11point": "AP50, 11-point", "coco50": "AP50, COCO", "coco": "AP50:95, COCO"}
