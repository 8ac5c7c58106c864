<?xml version="1.0" encoding="utf-8"?>
<!-- The look of Word files. Sizes are in half points, and spacings in twentieths of a point.
     A paragraph style's ID is the kind of text that it is for. -->
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
  <w:docDefaults>
    <w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:sz w:val="20"/></w:rPr></w:rPrDefault>
    <w:pPrDefault><w:pPr><w:spacing w:after="120" w:line="276" w:lineRule="auto"/></w:pPr></w:pPrDefault>
  </w:docDefaults>
  <w:style w:type="paragraph" w:default="1" w:styleId="body"><w:name w:val="Normal"/><w:qFormat/></w:style>
  <w:style w:type="paragraph" w:styleId="info"><w:name w:val="Body Text"/><w:basedOn w:val="body"/></w:style>
  <w:style w:type="paragraph" w:styleId="Footer"><w:name w:val="footer"/><w:basedOn w:val="body"/></w:style>
  <w:style w:type="paragraph" w:styleId="title">
    <w:name w:val="Title"/><w:basedOn w:val="body"/><w:next w:val="body"/><w:qFormat/>
    <w:pPr><w:spacing w:after="300"/></w:pPr>
    <w:rPr><w:color w:val="1F2933"/><w:sz w:val="40"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:styleId="section">
    <w:name w:val="heading 1"/><w:basedOn w:val="body"/><w:next w:val="body"/><w:qFormat/>
    <w:pPr><w:keepNext/><w:spacing w:before="480" w:after="0"/><w:outlineLvl w:val="0"/></w:pPr>
    <w:rPr><w:b/><w:color w:val="1F2933"/><w:sz w:val="28"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:styleId="heading">
    <w:name w:val="heading 2"/><w:basedOn w:val="body"/><w:next w:val="body"/><w:qFormat/>
    <w:pPr><w:keepNext/><w:spacing w:before="200" w:after="0"/><w:outlineLvl w:val="1"/></w:pPr>
    <w:rPr><w:b/><w:color w:val="1F2933"/><w:sz w:val="24"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:styleId="caption">
    <w:name w:val="caption"/><w:basedOn w:val="body"/><w:next w:val="body"/><w:qFormat/>
    <w:pPr><w:keepNext/><w:spacing w:before="200" w:line="240" w:lineRule="auto"/></w:pPr>
    <w:rPr><w:b/><w:color w:val="1F2933"/><w:sz w:val="18"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:customStyle="1" w:styleId="finding">
    <w:name w:val="Finding"/><w:basedOn w:val="body"/>
    <w:pPr><w:keepNext/></w:pPr><w:rPr><w:sz w:val="22"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:customStyle="1" w:styleId="aside">
    <w:name w:val="Note"/><w:basedOn w:val="body"/>
    <w:pPr><w:spacing w:before="60"/></w:pPr><w:rPr><w:sz w:val="17"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:customStyle="1" w:styleId="warning">
    <w:name w:val="Caution"/><w:basedOn w:val="body"/><w:rPr><w:i/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:customStyle="1" w:styleId="code">
    <w:name w:val="Code"/><w:basedOn w:val="body"/>
    <w:rPr><w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/><w:sz w:val="16"/></w:rPr>
  </w:style>
  <w:style w:type="paragraph" w:customStyle="1" w:styleId="figure">
    <w:name w:val="Figure"/><w:basedOn w:val="body"/><w:pPr><w:keepNext/></w:pPr>
  </w:style>
  <w:style w:type="paragraph" w:customStyle="1" w:styleId="cell">
    <w:name w:val="Cell"/><w:basedOn w:val="body"/>
    <w:pPr><w:spacing w:before="20" w:after="20"/></w:pPr><w:rPr><w:sz w:val="16"/></w:rPr>
  </w:style>
  <w:style w:type="table" w:customStyle="1" w:styleId="JournalTable">
    <w:name w:val="Journal table"/>
    <w:tblPr>
      <w:tblBorders>
        <w:top w:val="single" w:sz="6" w:color="1F2933"/><w:bottom w:val="single" w:sz="6" w:color="1F2933"/>
      </w:tblBorders>
      <w:tblCellMar><w:left w:w="108" w:type="dxa"/><w:right w:w="108" w:type="dxa"/></w:tblCellMar>
    </w:tblPr>
    <w:tblStylePr w:type="firstRow">
      <w:rPr><w:b/></w:rPr>
      <w:tcPr><w:tcBorders><w:bottom w:val="single" w:sz="6" w:color="1F2933"/></w:tcBorders></w:tcPr>
    </w:tblStylePr>
  </w:style>
</w:styles>
